// Which parts of the source are shown, and in what order.

import { groupBy } from "../base/lists";
import { smallest, sum } from "../base/totalling";
import type { Line, Report } from "../report/report";

const CONTEXT = 4;
const SHORTEST_FOLD = 12;

/** The lines from `first` up to `end`. The report has no text for those that are missing. */
export interface Stretch {
  kind: "shown" | "folded" | "missing";
  first: number;
  end: number;
}

/** `used` are the lines that record an op, in ascending order. They are always shown, even with no text. */
export function stretches(lines: (string | null)[], used: number[]): Stretch[] {
  const [isUsed, isNear] = [new Set(used), new Set<number>()];
  for (const line of used) for (let near = line - CONTEXT; near <= line + CONTEXT; near++) isNear.add(near);
  let definition = 0; // the `def` above a used line stays in view, however long the docstring is
  lines.forEach((text, index) => {
    if (text && /^\s*def /.test(text)) definition = index + 1;
    if (isUsed.has(index + 1)) isNear.add(definition);
  });
  const found: Stretch[] = [];
  const add = (kind: Stretch["kind"], first: number, end: number) => {
    const last = found.at(-1);
    if (last?.kind === kind) last.end = end;
    else if (first < end) found.push({ kind, first, end });
  };
  lines.forEach((text, index) => {
    const line = index + 1;
    add(text === null && !isUsed.has(line) ? "missing" : isNear.has(line) ? "shown" : "folded", line, line + 1);
  });
  for (const line of used.filter((each) => each > lines.length)) {
    add("missing", found.at(-1)?.end ?? 1, line);
    add("shown", line, line + 1);
  }
  for (const { kind, first, end } of found.splice(0)) {
    add(kind === "folded" && end - first < SHORTEST_FOLD ? "shown" : kind, first, end);
  }
  return found;
}

/** The first line of the function that the model starts in, which is the outermost frame of most calls. */
export function entryLine({ calls, frames }: Report): Line | undefined {
  const uses = new Int32Array(frames.length);
  for (const { stack } of calls) if (stack.length) uses[stack[stack.length - 1]] += 1;
  const outermost = [...frames.keys()].filter((frame) => uses[frame]);
  const functions = [...groupBy(outermost, (each) => `${frames[each].source} ${frames[each].function}`).values()];
  const total = (some: number[]) => sum(some.map((frame) => uses[frame]));
  const [entry] = functions.sort((a, b) => total(b) - total(a));
  return entry && { source: frames[entry[0]].source, line: smallest(entry.map((frame) => frames[frame].line)) };
}

/** The source that the model starts in comes first, and then those that record most. */
export function sourceOrder(report: Report): number[] {
  const weights = report.sources.map(() => 0);
  for (const { stack } of report.calls) if (stack.length) weights[report.frames[stack[0]].source] += 1;
  const entry = entryLine(report);
  if (entry) weights[entry.source] = Number.MAX_SAFE_INTEGER;
  return [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
}
