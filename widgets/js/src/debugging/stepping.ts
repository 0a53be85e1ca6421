// Where a step leads. The rules are those of stepper.py, and are here too so that a saved page can step.

import { cached } from "../base/caches";
import { positions } from "../base/lists";
import { largest } from "../base/totalling";
import { callOf, lineKey } from "../report/origins";
import { type Report, type Stage, steps } from "../report/report";
import { nodesWithOrigins } from "../report/selection";

export type Stride = "op" | "line" | "over" | "into" | "out";

/** The op that has just run, which is -1 before the first, and the module whose children "over" takes as one step. */
export interface Cursor {
  node: number;
  scope: string[];
}

export function opsAmong(stage: Stage, nodes: number[]): number[] {
  const ops = nodes.filter((node) => stage.nodes[node].role === "op");
  return ops.length ? ops : nodes;
}

export const stopsOf = cached((stage: Stage): number[] => {
  const computed = positions(stage.nodes, (node) => node.role !== "input");
  return opsAmong(stage, computed);
});

/** The op that a selection of these nodes stands on, as `x.value` has it for a line. It is -1 if there is none. */
export function lastOp(stage: Stage, nodes: number[]): number {
  return largest(opsAmong(stage, nodes), -1);
}

/** Of these nodes, each that ends a run of consecutive ones: a line has run once its last op has. */
export function endsOfRuns(stage: Stage, nodes: number[]): number[] {
  const [stops, ends] = [stopsOf(stage), new Set(opsAmong(stage, nodes))];
  stops.forEach((stop, at) => ends.has(stops[at + 1]) && ends.delete(stop));
  return [...ends].sort((a, b) => a - b);
}

export function modulePath(stage: Stage, node: number): string[] {
  return steps(stage.nodes[node]?.module ?? "");
}

function shared(first: string[], second: string[]): string[] {
  const length = first.findIndex((name, depth) => name !== second[depth]);
  return length < 0 ? first : first.slice(0, length);
}

export function stride(report: Report, stage: Stage, from: Cursor, by: Stride, direction: 1 | -1): Cursor | undefined {
  const stops = stopsOf(stage);
  let scope = by === "out" ? from.scope.slice(0, -1) : from.scope;
  const line = (node: number) => {
    const [origin] = stage.nodes[node].origins;
    const call = origin === undefined ? undefined : callOf(report, origin);
    return call?.stack.length
      ? `${call.stack.map((frame) => lineKey(report, frame))} ${call.visits?.[0]}`
      : String(node);
  };
  const child = (node: number) => {
    const path = modulePath(stage, node);
    return shared(path, scope) === path ? `${path}\n${line(node)}` : String(path.slice(0, scope.length + 1));
  };
  const end = (at: number, unit: (node: number) => string) => {
    const wanted = unit(stops[at]);
    while (at + 1 < stops.length && unit(stops[at + 1]) === wanted) at += 1;
    return stops[at];
  };

  if (by === "out" && from.scope.length && direction > 0) {
    const at = stops.findIndex((stop) => stop >= from.node);
    return { node: at < 0 ? from.node : end(at, child), scope };
  }
  const unit: (node: number) => string = by === "line" ? line : by === "op" || by === "into" ? String : child;
  const here = from.node < 0 ? undefined : unit(from.node);
  const at =
    direction > 0
      ? stops.findIndex((stop) => stop > from.node && unit(stop) !== here)
      : stops.findLastIndex((stop) => stop < from.node && unit(stop) !== here);
  if (at < 0) return undefined;
  const path = modulePath(stage, stops[at]);
  scope = shared(scope, path);
  if (by === "into") scope = path.slice(0, scope.length + 1);
  const node = direction > 0 ? end(at, by === "into" ? child : unit) : stops[at];
  return { node, scope: by === "op" || by === "line" ? modulePath(stage, node) : scope };
}

/** The nodes that stand for these origins: the ops among them, if there are any. */
export function linkedOps(stage: Stage, origins: number[]): number[] {
  return opsAmong(stage, nodesWithOrigins(stage, origins));
}

/** What stands for these origins in a stage: its last op, and one that TensorRT reported if there is any. */
export function counterpart(stage: Stage, origins: number[]): number | undefined {
  const ops = linkedOps(stage, origins);
  return ops.findLast((node) => !stage.nodes[node].inferred) ?? ops.at(-1);
}
