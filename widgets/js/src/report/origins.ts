// The central query: from a line of source to origins, and back. An origin is a node of the first stage.
// report/origins.py answers the same questions in Python, and tests/fixtures/line-queries.json holds the two equal.

import { mask, positions } from "../base/lists";
import type { CallRecord, Line, Report, StageNode } from "./report";

type Tables = Pick<Report, "sources" | "frames" | "calls" | "origins">;

function hasSameEnd(first: string, second: string): boolean {
  const [path, other] = [first, second].map((each) => `/${each}`.replaceAll("\\", "/"));
  return path.endsWith(other) || other.endsWith(path);
}

/**
 * Chooses among the sources that `file` names, by their path or their label, or among all if there is no `file`.
 * The choice is the first source in which an expression starts on the line, and else the first in which one spans it.
 */
export function sourceOfLine({ sources, frames }: Tables, line: number, file?: string): number | undefined {
  let named = positions(sources, ({ path, label }) => file === undefined || file === path || file === label);
  // A saved report has only the end of each path.
  if (file && !named.length) named = positions(sources, ({ path }) => hasSameEnd(path, file));
  const starting = new Set(frames.filter((frame) => frame.line === line).map((frame) => frame.source));
  const spanning = new Set(
    frames.filter((each) => each.line < line && line <= each.end_line).map((each) => each.source),
  );
  const found = named.find((source) => starting.has(source)) ?? named.find((source) => spanning.has(source));
  return found ?? (file === undefined ? undefined : named[0]);
}

/** The expressions that start on a line, or if there are none, those that began earlier and span it. */
export function framesOnLine({ frames }: Tables, { source, line }: Line): number[] {
  const starting = positions(frames, (frame) => frame.source === source && frame.line === line);
  if (starting.length) return starting;
  return positions(frames, (frame) => frame.source === source && frame.line < line && line <= frame.end_line);
}

/** The calls that these expressions made, themselves or through what they called. */
export function callsOfFrames(report: Tables, frames: Iterable<number>): number[] {
  const isWanted = mask(report.frames.length, frames);
  return positions(report.calls, (call) => call.stack.some((frame) => isWanted[frame]));
}

export function originsOfCalls(report: Tables, calls: Iterable<number>): number[] {
  const isWanted = mask(report.calls.length, calls);
  return positions(report.origins, (call) => isWanted[call]);
}

export function callOf(report: Tables, origin: number): CallRecord {
  return report.calls[report.origins[origin]];
}

/** The user's frames behind a node's main origin, innermost first. */
export function stackOf(report: Tables, node: StageNode): number[] {
  return node.origins.length ? callOf(report, node.origins[0]).stack : [];
}

/**
 * The frames behind some calls, by depth: first the expressions that made the calls, then their callers, and so on.
 * A stack that passes through one of `entries` starts there.
 */
export function framesByDepth(report: Tables, calls: Iterable<number>, entries: number[] = []): Set<number>[] {
  const isEntry = mask(report.frames.length, entries);
  const depths: Set<number>[] = [];
  for (const call of calls) {
    const { stack } = report.calls[call];
    const start = Math.max(0, entries.length ? stack.findIndex((frame) => isEntry[frame]) : 0);
    for (let depth = start; depth < stack.length; depth++) (depths[depth - start] ??= new Set()).add(stack[depth]);
  }
  return depths;
}

/** A line as the key of a map. */
export function keyOfLine({ source, line }: Line): string {
  return `${source}:${line}`;
}

export function lineOfKey(key: string): Line {
  const [source, line] = key.split(":").map(Number);
  return { source, line };
}

/** The key of the line on which an expression starts. */
export function lineKey(report: Tables, frame: number): string {
  return keyOfLine(report.frames[frame]);
}

/** The key of the line that a call counts for, when something is totalled by line. */
export function innermostLine(report: Tables, call: number): string | undefined {
  const { stack } = report.calls[call];
  return stack.length ? lineKey(report, stack[0]) : undefined;
}

/** The keys of a call's own line and of its callers' lines. */
export function linesOfCall(report: Tables, call: number): Set<string> {
  return new Set(report.calls[call].stack.map((frame) => lineKey(report, frame)));
}
