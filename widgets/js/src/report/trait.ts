// A pick as the widget's `selection` trait has it. selection.py gives the forms.

import { cached } from "../base/caches";
import { groupBy } from "../base/lists";
import { sourceOfLine } from "./origins";
import { type FrameRecord, readyStage, type Report, type Stage } from "./report";
import type { Pick } from "./selection";

type NodeName = string | number;

export interface Trait {
  file?: string;
  line?: number;
  column?: number;
  end_column?: number;
  stage?: string;
  node?: NodeName;
  nodes?: NodeName[];
  module?: string;
  calls?: number[];
}

const nodesByName = cached(({ nodes }: Stage) => groupBy(nodes.keys(), (index) => nodes[index].name));

function named(stage: Stage, name: string): number[] {
  return nodesByName(stage).get(name) ?? [];
}

export function toTrait(report: Report, pick: Pick | null): Trait | null {
  if (!pick) return null;
  if (pick.kind === "line") return { file: report.sources[pick.source].path, line: pick.line };
  if (pick.kind === "module") return { module: pick.path };
  if (pick.kind === "calls") return { calls: pick.calls };
  if (pick.kind === "expression") {
    const { source, line, column, end_column } = report.frames[pick.frame];
    return { file: report.sources[source].path, line, column, end_column };
  }
  const stage = readyStage(report, pick.stage);
  if (!stage) return null;
  if (pick.kind === "node") {
    const { name } = stage.nodes[pick.node]; // one scan is quicker than indexing every name
    const isShared = stage.nodes.some((other, index) => other.name === name && index !== pick.node);
    return { stage: pick.stage, node: isShared ? pick.node : name };
  }
  const name = (node: number) => (named(stage, stage.nodes[node].name).length > 1 ? node : stage.nodes[node].name);
  return { stage: pick.stage, nodes: pick.nodes.map(name) };
}

function linePick(report: Report, trait: Trait, line: number): Pick | undefined {
  const source = sourceOfLine(report, line, trait.file);
  if (source === undefined) return undefined;
  const isMeant = ({ column, end_column }: FrameRecord) => column === trait.column && end_column === trait.end_column;
  const frame = report.frames.findIndex((each) => each.source === source && each.line === line && isMeant(each));
  return frame < 0 ? { kind: "line", source, line } : { kind: "expression", frame };
}

/** It is undefined if the report lacks what the trait names, as it does while that stage has not arrived. */
export function fromTrait(report: Report, trait: Trait | null): Pick | null | undefined {
  if (!trait) return null;
  if (trait.module !== undefined) return { kind: "module", path: trait.module };
  if (trait.calls)
    return { kind: "calls", calls: trait.calls.filter((call) => Number.isInteger(call) && report.calls[call]) };
  if (trait.line) return linePick(report, trait, trait.line);
  const stage = readyStage(report, trait.stage);
  if (!stage) return undefined;
  const nodes = (trait.nodes ?? [trait.node ?? -1])
    .map((node) => (typeof node === "number" ? node : named(stage, node)[0]))
    .filter((node) => stage.nodes[node]);
  if (trait.nodes) return { kind: "nodes", stage: stage.name, nodes };
  return nodes.length ? { kind: "node", stage: stage.name, node: nodes[0] } : undefined;
}
