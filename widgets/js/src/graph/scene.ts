// The words and the measures of a graph. Each open group is laid out alone, and is one box in its parent's layout,
// so opening one costs the same however much else is open.

import { groupBy } from "../base/lists";
import { count, shorten } from "../base/text";
import { largest, sum } from "../base/totalling";
import { SIGNS } from "../report/listing";
import type { Port } from "../report/report";
import type { Group, Member } from "./groups";
import type { Layout, Layouter, Size } from "./layout";
import type { Outline, Plan } from "./outline";

export const LINE = 14;
export const FRAME = { side: 14, top: 34, bottom: 8 };
const STUB_HEIGHT = 18;
const WIDE = 7.3; // a character of a title
const NARROW = 6.1; // of any other text
const MOST_FOLDED = 3;
const LABEL_GAP = 3;
const EXIT_HEIGHT = 12;
const REPEAT_CONTROLS = 150;

export interface Card extends Size {
  member: Member;
  /** Without the type of what leaves it, which hangs below. */
  body: Size;
  lines: string[];
  /** The operands that have no box of their own. */
  folded: { node: number; text: string }[];
  /** The types of what leaves it. */
  results: string[];
  /** How many more of each there are than it lists. */
  unlisted: { operands: number; results: number };
  /** Whether what it makes is used only outside its group. */
  exits: boolean;
  inside?: Scene;
}

type Contents = Omit<Card, keyof Size | "member" | "exits">;

export interface Scene {
  plan: Plan;
  cards: Card[];
  stubs: (Size & { port: Port; text: string })[];
  layout: Layout;
}

/** In characters of a fixed-width font, where those of East Asia take two. */
function columns(text: string): number {
  return text.length + (text.match(/[\u1100-\u115f\u2e80-\ud7a3\uff00-\uff60]/g)?.length ?? 0);
}

export function narrowWidth(text: string): number {
  return columns(text) * NARROW;
}

/** A size that has no name of its own is `x.shape[1]` elsewhere, and `x₁` here. */
function brief(type = ""): string {
  const lowered = (digits: string) => [...digits].map((digit) => "₀₁₂₃₄₅₆₇₈₉"[Number(digit)]).join("");
  return type.replace(/\.shape\[(\d+)\]/g, (_, dim) => lowered(dim));
}

export function groupTitle(outline: Outline, group: Group): string {
  const times = group.kind === "repeat" ? ` ×${group.members.length}` : "";
  return `${outline.isOpen(group) ? "▾" : "▸"} ${shorten(group.label, 32)}${times}`;
}

export function headingWidth(outline: Outline, group: Group): number {
  return columns(groupTitle(outline, group)) * WIDE + (group.kind === "repeat" ? REPEAT_CONTROLS : 0);
}

export function sizeText({ nesting }: Outline, group: Group): string {
  return count(nesting.size(group.nodes), nesting.noun);
}

function groupLines(outline: Outline, group: Group): string[] {
  const { nodes, before, entry } = outline.listing;
  const tally = (of: (node: number) => string | undefined) =>
    [...groupBy(group.nodes, of)].filter(([key]) => key).sort((a, b) => b[1].length - a[1].length);
  const changes = before
    ? tally((node) => entry(node).change).map(([kind, all]) => `${SIGNS[kind as keyof typeof SIGNS]}${all.length}`)
    : [];
  const problems = group.nodes.filter((node) => nodes[node].problem).length;
  const flops = (all: number[]) => sum(all.map((node) => nodes[node].flops));
  const labels =
    group.kind === "module" ? [] : tally((node) => (nodes[node].role === "input" ? "" : nodes[node].label));
  const weightiest = labels.sort((a, b) => flops(b[1]) - flops(a[1])).map(([label]) => label);
  return [
    groupTitle(outline, group),
    [sizeText(outline, group), group.remark, ...changes, problems && `✗ ${count(problems, "problem")}`]
      .filter(Boolean)
      .join("  "),
    shorten(weightiest.slice(0, 3).join(", "), 36),
  ];
}

function nodeLines(outline: Outline, index: number): string[] {
  const { label, kind, fused, inferred, problem } = outline.listing.nodes[index];
  const { change, rule } = outline.listing.entry(index);
  const remarks = [
    outline.nesting.alone.get(index),
    inferred && (fused ? "inferred link" : kind), // in an export with no metadata, every link is inferred
    outline.outputs.has(index) && "output",
  ];
  const title = `${change ? `${SIGNS[change]} ` : ""}${shorten(label, 34)}`;
  return [
    title,
    rule ?? "",
    shorten(remarks.filter(Boolean).join(" · "), 40),
    problem ? shorten(`✗ ${problem}`, 40) : "",
  ];
}

/** A constant goes by the name or the value that it started from, and a weight by the end of its name. */
function foldedText(outline: Outline, [source, result]: Port): string {
  const { nodes } = outline.listing;
  const type = shorten(brief(nodes[source].types[result]), 28);
  if (nodes[source].role === "shape") return `sizes ${type}`;
  let origin = nodes[source];
  for (let left = 20; left-- && origin.operands.length && origin.role === "constant";)
    origin = nodes[origin.operands[0][0]];
  if (origin.attributes.value !== undefined) return shorten(origin.label.replace(/\s+/g, " "), 26);
  return `${shorten(origin.label.split(".").at(-1) ?? "", 18)} ${type}`;
}

function resultTypes(outline: Outline, member: Member, ports: Port[]): string[] {
  const { nodes } = outline.listing;
  if (typeof member === "number" && !ports.length) return nodes[member].types;
  return ports.map(([node, result]) => nodes[node].types[result]);
}

/** The text that hangs below a box. Its last line ends in a "+7" if there is more. */
export function resultLines({ results, unlisted }: Pick<Card, "results" | "unlisted">): string[] {
  return unlisted.results ? [`${results[0]} +${unlisted.results}`] : results;
}

async function openCard(outline: Outline, layouter: Layouter, group: Group): Promise<Contents> {
  const inside = await scene(outline, layouter, group);
  const width = Math.max(inside.layout.width, headingWidth(outline, group)) + 2 * FRAME.side;
  const body = { width, height: inside.layout.height + FRAME.top + FRAME.bottom };
  return { inside, body, lines: [], folded: [], results: [], unlisted: { operands: 0, results: 0 } };
}

function closedCard(outline: Outline, member: Member, ports: Port[]): Contents {
  const isNode = typeof member === "number";
  const isFull = outline.listedInFull.has(member);
  const lines = (isNode ? nodeLines(outline, member) : groupLines(outline, member)).filter((line, row) => line || !row);
  const hidden = isNode ? outline.listing.nodes[member].operands.filter(([node]) => !outline.isShown(node)) : [];
  const listed = isFull || hidden.length <= MOST_FOLDED ? hidden : hidden.slice(0, MOST_FOLDED - 1);
  const folded = listed.map((port) => ({ node: port[0], text: foldedText(outline, port) }));
  const types = resultTypes(outline, member, ports);
  const results = (isFull ? types : types.slice(-1)).map((type) => shorten(brief(type), 40));
  const unlisted = { operands: hidden.length - listed.length, results: types.length - results.length };
  const details = [...lines.slice(1), ...folded.map(({ text }) => text)];
  const width = largest([36, columns(lines[0]) * WIDE, ...details.map(narrowWidth)]) + 20;
  const trayRows = folded.length + (unlisted.operands ? 1 : 0);
  const height = lines.length * LINE + 10 + (trayRows ? trayRows * LINE + 3 : 0);
  return { body: { width, height }, lines, folded, results, unlisted };
}

async function card(outline: Outline, layouter: Layouter, plan: Plan, index: number, exits: boolean): Promise<Card> {
  const member = plan.members[index];
  const isOpen = typeof member !== "number" && outline.isOpen(member);
  const made = isOpen ? await openCard(outline, layouter, member) : closedCard(outline, member, plan.results[index]);
  const hanging = resultLines(made);
  const below = (hanging.length ? hanging.length * LINE + LABEL_GAP : 0) + (exits ? EXIT_HEIGHT : 0);
  const width = largest(hanging.map(narrowWidth), made.body.width);
  return { ...made, member, exits, width, height: made.body.height + below };
}

export async function scene(outline: Outline, layouter: Layouter, group: Group): Promise<Scene> {
  const plan = outline.plan(group);
  const joined = new Set(plan.edges.map(({ from }) => from));
  const exits = (index: number) => plan.results[index].length > 0 && !joined.has(index);
  const cards = await Promise.all(plan.members.map((_, index) => card(outline, layouter, plan, index, exits(index))));
  const stubs = plan.stubs.map((port) => {
    const { label, types } = outline.listing.nodes[port[0]];
    const text = `${shorten(label, 16)} ${shorten(brief(types[port[1]]), 32)}`;
    return { port, text, width: narrowWidth(text) + 16, height: STUB_HEIGHT };
  });
  return { plan, cards, stubs, layout: await layouter.layout([...cards, ...stubs], plan.edges) };
}
