// One selection links all views. Whatever is picked stands for a set of nodes of the first stage, the origins, and
// every node that carries one of them belongs to it.

import { cached } from "../base/caches";
import { mask, positions } from "../base/lists";
import { largest, sum } from "../base/totalling";
import { callsOfFrames, framesOnLine, originsOfCalls } from "./origins";
import { type FindingRecord, type Line, type Report, type Stage, stageNamed } from "./report";

export type Pick =
  | { kind: "line"; source: number; line: number }
  | { kind: "expression"; frame: number }
  | { kind: "node"; stage: string; node: number }
  | { kind: "nodes"; stage: string; nodes: number[]; title?: string }
  | { kind: "module"; path: string }
  | { kind: "calls"; calls: number[]; title?: string };

/** Whether a module is the one at `path`, or lies within it. */
export function isInside(module: string, path: string): boolean {
  return module.startsWith(path) && (module.length === path.length || module[path.length] === ".");
}

/** A finding's node if it has one, and else its expression. */
export function pickOfFinding(report: Report, { stage = "", node = -1, stack }: FindingRecord): Pick | null {
  if (stageNamed(report, stage)?.nodes[node]) return { kind: "node", stage, node };
  return stack.length ? { kind: "expression", frame: stack[0] } : null;
}

const RANKS = 8;

/** Every origin of every node of a stage, side by side, because a flat scan is quick. */
class Links {
  private readonly nodes: Int32Array;
  private readonly origins: Int32Array;
  /** By node: its main origin, and its place among the `RANKS`. */
  readonly main: Int32Array;
  readonly ranks: Uint8Array;

  constructor(stage: Stage) {
    const length = sum(stage.nodes.map((node) => node.origins.length));
    [this.nodes, this.origins] = [new Int32Array(length), new Int32Array(length)];
    [this.main, this.ranks] = [new Int32Array(stage.nodes.length), new Uint8Array(stage.nodes.length)];
    let next = 0;
    stage.nodes.forEach((node, index) => {
      for (const origin of node.origins) {
        this.nodes[next] = index;
        this.origins[next++] = origin;
      }
      this.main[index] = node.origins[0] ?? -1;
      this.ranks[index] = (node.role === "op" ? 0 : 4) + (node.inferred ? 2 : 0) + (node.reason ? 1 : 0);
    });
  }

  carrying(origins: Uint8Array): number[] {
    const found: number[] = [];
    for (let index = 0, last = -1; index < this.nodes.length; index++) {
      if (origins[this.origins[index]] && this.nodes[index] !== last) found.push((last = this.nodes[index]));
    }
    return found;
  }
}

export const linksOf = cached((stage: Stage) => new Links(stage));

/** The nodes of a stage that stand for any of these origins. */
export function nodesWithOrigins(stage: Stage, origins: number[]): number[] {
  return linksOf(stage).carrying(mask(largest(origins, -1) + 1, origins));
}

export class Selection {
  /** The picked line, or that of the picked expression. */
  readonly line?: Line;
  /** The picked expression, or those of the picked line. */
  readonly frames: number[] = [];
  readonly calls: Set<number>;
  /** The picked nodes, if nodes were picked. */
  readonly picked?: { stage: Stage; nodes: number[] };
  private readonly origins: Uint8Array;

  constructor(
    report: Report,
    readonly pick: Pick | null,
  ) {
    if (pick?.kind === "line") {
      this.line = pick;
      this.frames = framesOnLine(report, pick);
    } else if (pick?.kind === "expression") {
      this.line = report.frames[pick.frame];
      this.frames = [pick.frame];
    }
    const stage = pick && "stage" in pick && stageNamed(report, pick.stage);
    if (stage) this.picked = { stage, nodes: "nodes" in pick ? pick.nodes : [pick.node] };
    let origins: number[];
    if (this.picked) {
      const { stage, nodes } = this.picked;
      origins = nodes.flatMap((node) => stage.nodes[node]?.origins ?? []);
    } else if (pick?.kind === "module") {
      origins = report.stages[0].nodes.flatMap((node) => (isInside(node.module, pick.path) ? node.origins : []));
    } else {
      this.calls = new Set(pick?.kind === "calls" ? pick.calls : callsOfFrames(report, this.frames));
      origins = originsOfCalls(report, this.calls);
    }
    this.calls ??= new Set(origins.map((origin) => report.origins[origin]));
    this.origins = mask(report.origins.length, origins);
  }

  /** The selected nodes of a stage, in its order. */
  readonly list = cached((stage: Stage): number[] => {
    const { pick, picked } = this;
    if (!pick) return [];
    if (picked?.stage === stage) return picked.nodes.filter((node) => stage.nodes[node]);
    const found = linksOf(stage).carrying(this.origins);
    if (pick.kind !== "module") return found;
    const isLinked = mask(stage.nodes.length, found);
    return positions(stage.nodes, (node, index) => isLinked[index] || isInside(node.module, pick.path));
  });

  readonly nodes = cached((stage: Stage) => new Set(this.list(stage)));

  /** The selected nodes, with those first that say most: ops the user wrote, and links that TensorRT reported. */
  readonly ranked = cached((stage: Stage): number[] => {
    const { ranks } = linksOf(stage);
    const lists = Array.from({ length: RANKS }, (): number[] => []);
    for (const node of this.list(stage)) lists[ranks[node]].push(node);
    return ([] as number[]).concat(...lists);
  });

  /** The nodes that are themselves selected, and have not merely inherited from what is. */
  own(stage: Stage): number[] {
    const [{ main }, nodes] = [linksOf(stage), this.list(stage)];
    return this.picked?.stage === stage ? nodes : nodes.filter((node) => this.origins[main[node]]);
  }
}
