// The nodes at which a run stops. The rules are those of stepping/breakpoints.py.

import { callOf, callsOfFrames, framesOnLine, originsOfCalls } from "../report/origins";
import { type CallRecord, type Line, type Report, type Stage, steps, textOfLine } from "../report/report";
import { endsOfRuns, linkedOps } from "./stepping";

/** The module that the frame at this depth of the stack called, going by how many `forward`s it is within. */
function calledModule(report: Report, call: CallRecord, depth: number): string {
  const frames = call.stack.slice(depth).map((frame) => report.frames[frame]);
  const path = steps(call.module).slice(0, frames.filter((frame) => frame.function === "forward").length);
  const container = path.at(-1)?.replace(/(\.\d+)+$/, "") ?? "";
  const isCalledWhole = textOfLine(report, frames[0]).includes(`.${container}(`);
  return (isCalledWhole ? [...path.slice(0, -1), container] : path).join(".");
}

/** For each origin that a line recorded, a number for the time that the line ran. */
function passesOfLine(report: Report, line: Line): Map<number, number> {
  const frames = new Set(framesOnLine(report, line));
  const passes = new Map<number, number>();
  const called = new Map<number, string>();
  let [number, lastFrame, lastCallers] = [0, -1, ""];
  for (const origin of originsOfCalls(report, callsOfFrames(report, frames))) {
    const call = callOf(report, origin);
    const depth = call.stack.findIndex((frame) => frames.has(frame));
    if (call.visits) {
      passes.set(origin, call.visits[depth]);
      continue;
    }
    const frame = call.stack[depth];
    const module = calledModule(report, call, depth);
    const callers = String(call.stack.slice(depth + 1));
    const isRepeat = called.has(frame) && (frame !== lastFrame || called.get(frame) !== module);
    if (isRepeat || callers !== lastCallers) {
      number += 1;
      called.clear();
    }
    passes.set(origin, number);
    called.set(frame, module);
    [lastFrame, lastCallers] = [frame, callers];
  }
  return passes;
}

/** The last op of each time that a line ran. */
export function endsOfLine(report: Report, stage: Stage, line: Line): number[] {
  const passes = passesOfLine(report, line);
  const nodes = linkedOps(stage, [...passes.keys()]);
  const lastOfPass = new Map<number | undefined, number>();
  for (const node of nodes) for (const origin of stage.nodes[node].origins) lastOfPass.set(passes.get(origin), node);
  lastOfPass.delete(undefined);
  return [...new Set([...endsOfRuns(stage, nodes), ...lastOfPass.values()])];
}

function layerAtFault(first: Stage, fault: number, engine: Stage): number[] {
  const reached = new Set([fault]);
  for (let index = fault; index < first.nodes.length; index++) {
    const { operands, origins } = first.nodes[index];
    if (index !== fault && !operands.some(([node]) => reached.has(node))) continue;
    reached.add(index);
    const linked = linkedOps(engine, origins);
    if (linked.length) return [linked.find((layer) => !engine.nodes[layer].inferred) ?? linked[0]];
  }
  return [];
}

/** The stage whose run tells where this one makes inf or NaN. The engine has no values of its own. */
export function stageWithFaults(report: Report, stage: Stage): Stage {
  return stage.name === "engine" ? report.stages[0] : stage;
}

/** The nodes that make inf or NaN. In the engine, they are the first layers that run those ops or read their results. */
export function faultsOf(report: Report, stage: Stage): number[] {
  const source = stageWithFaults(report, stage);
  const faults = report.statistics?.faults[source.name] ?? [];
  return source === stage ? faults : faults.flatMap((fault) => layerAtFault(source, fault, stage));
}
