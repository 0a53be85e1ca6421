// A pass's changes as lines of text, and the parts of a line that changed.

import { diffArrays } from "diff";
import { count } from "../base/text";
import type { Listing } from "../report/listing";

const CONTEXT = 2;
const MOST_EDITS = 200;
/** A type counts as one word, so that it is marked and kept in view as a whole. */
const WORDS = /tensor<[^>]*>|[\w%#.]+|\s+|[^]/gu;

export interface TextLine {
  text: string;
  number?: number;
  /** In the listing. */
  node?: number;
  change?: "added" | "removed";
  rule?: string;
  /** For an op that was changed in place, its text on the other side of the pass. */
  other?: string;
  /** The unchanged lines that this one stands for. */
  hidden?: TextLine[];
}

interface Piece {
  text: string;
  isChanged: boolean;
}

/** A line, cut into the parts that its other version has too, and those that it lacks. */
export function piecesOf(text: string, other: string): Piece[] {
  const [words, others] = [text, other].map((each): string[] => each.match(WORDS) ?? []);
  const edits = diffArrays(others, words, { maxEditLength: MOST_EDITS });
  if (!edits) return [{ text, isChanged: true }];
  const pieces: Piece[] = [];
  for (const { value, added } of edits.filter(({ removed }) => !removed)) {
    const last = pieces.at(-1);
    if (last?.isChanged === added) last.text += value.join("");
    else pieces.push({ text: value.join(""), isChanged: added });
  }
  return pieces;
}

function withContext(same: TextLine[], isFirst: boolean, isLast: boolean): TextLine[] {
  const [head, tail] = [isFirst ? 0 : CONTEXT, same.length - (isLast ? 0 : CONTEXT)];
  if (tail - head < 3) return same;
  const fold = { text: count(tail - head, "unchanged op"), hidden: same.slice(head, tail) };
  return [...same.slice(0, head), fold, ...same.slice(tail)];
}

export function changedLines(listing: Listing): TextLine[] {
  const [before, after] = [listing.before, listing.stage].map((stage) => stage?.text.split("\n") ?? []);
  const lines: TextLine[] = [];
  const same: TextLine[] = [];
  listing.nodes.forEach(({ role, text_line: number }, node) => {
    const { change, rule, was } = listing.entry(node);
    if (role === "input") return;
    const text = after[number]?.trimStart() ?? "";
    if (!change) return same.push({ text, number, node });
    lines.push(...withContext(same.splice(0), !lines.length, false));
    const oldNumber = was === undefined ? undefined : listing.before?.nodes[was].text_line;
    const old = { text: before[oldNumber ?? -1]?.trimStart() ?? "", number: oldNumber, change: "removed" } as const;
    const added = { text, number, change: "added", node, rule } as const;
    if (change === "removed") lines.push({ ...old, node, rule });
    else if (change === "added") lines.push(added);
    else lines.push({ ...old, other: text }, { ...added, other: old.text });
  });
  return [...lines, ...withContext(same, !lines.length, true)];
}
