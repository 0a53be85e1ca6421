// One selection links all views. Whatever is picked stands for a set of nodes of the first stage, the origins, and
// every node that carries one of them belongs to it.

import { type Report, type Stage, stageNamed } from "./report";
import { sum } from "./totalling";

export type Pick =
  | { kind: "line"; source: number; line: number }
  | { kind: "expression"; frame: number }
  | { kind: "node"; stage: string; node: number }
  | { kind: "nodes"; stage: string; nodes: number[]; title?: string }
  | { kind: "module"; path: string }
  | { kind: "calls"; calls: number[] };

/** The expressions that start on a line, or failing that, those that pass through it. */
export function framesOnLine(report: Report, source: number, line: number): number[] {
  const starting: number[] = [];
  const passing: number[] = [];
  report.frames.forEach((frame, index) => {
    if (frame.source !== source) return;
    if (frame.line === line) starting.push(index);
    else if (frame.line < line && line <= frame.end_line) passing.push(index);
  });
  return starting.length ? starting : passing;
}

function positions<T>(items: T[], test: (item: T, index: number) => unknown): number[] {
  const found = [];
  for (let index = 0; index < items.length; index++) if (test(items[index], index)) found.push(index);
  return found;
}

function mask(length: number, indices: Iterable<number>): Uint8Array {
  const marks = new Uint8Array(length);
  for (const index of indices) marks[index] = 1;
  return marks;
}

function isInside(module: string, path: string): boolean {
  return module.startsWith(path) && (module.length === path.length || module[path.length] === ".");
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

const links = new WeakMap<Stage, Links>();

export function linksOf(stage: Stage): Links {
  return links.get(stage) ?? (links.set(stage, new Links(stage)).get(stage) as Links);
}

export class Selection {
  readonly calls: Set<number>;
  /** The picked nodes, if nodes were picked. */
  readonly picked?: { stage: Stage; nodes: number[] };
  private readonly origins: Uint8Array;
  private readonly lists = new Map<Stage, number[]>();
  private readonly sets = new Map<Stage, Set<number>>();

  constructor(
    report: Report,
    readonly pick: Pick | null,
  ) {
    const stage = pick && "stage" in pick && stageNamed(report, pick.stage);
    if (stage) this.picked = { stage, nodes: "nodes" in pick ? pick.nodes : [pick.node] };
    let origins: number[];
    if (this.picked) {
      const { stage, nodes } = this.picked;
      origins = nodes.flatMap((node) => stage.nodes[node]?.origins ?? []);
    } else if (pick?.kind === "module") {
      origins = report.stages[0].nodes.flatMap((node) => (isInside(node.module, pick.path) ? node.origins : []));
    } else {
      this.calls = new Set(this.callsOf(report, pick));
      const calls = mask(report.calls.length, this.calls);
      origins = pick ? positions(report.origins, (call) => calls[call]) : [];
    }
    this.calls ??= new Set(origins.map((origin) => report.origins[origin]));
    this.origins = mask(report.origins.length, origins);
  }

  private callsOf(report: Report, pick: Pick | null): number[] {
    if (pick?.kind === "calls") return pick.calls;
    if (pick?.kind !== "line" && pick?.kind !== "expression") return [];
    const wanted = pick.kind === "line" ? framesOnLine(report, pick.source, pick.line) : [pick.frame];
    const frames = mask(report.frames.length, wanted);
    return positions(report.calls, (call) => call.stack.some((frame) => frames[frame]));
  }

  /** The selected nodes of a stage, in its order. */
  list(stage: Stage): number[] {
    const { pick, picked } = this;
    if (!pick) return [];
    if (picked?.stage === stage) return picked.nodes.filter((node) => stage.nodes[node]);
    let found = this.lists.get(stage);
    if (!found) {
      found = linksOf(stage).carrying(this.origins);
      if (pick.kind === "module") {
        const linked = mask(stage.nodes.length, found);
        found = positions(stage.nodes, (node, index) => linked[index] || isInside(node.module, pick.path));
      }
      this.lists.set(stage, found);
    }
    return found;
  }

  nodes(stage: Stage): Set<number> {
    return this.sets.get(stage) ?? (this.sets.set(stage, new Set(this.list(stage))).get(stage) as Set<number>);
  }

  /** The selected nodes, with those first that say most: ops the user wrote, and links that TensorRT reported. */
  ranked(stage: Stage): number[] {
    const [{ ranks }, lists] = [linksOf(stage), Array.from({ length: RANKS }, (): number[] => [])];
    for (const node of this.list(stage)) lists[ranks[node]].push(node);
    return ([] as number[]).concat(...lists);
  }

  /** The nodes that are themselves selected, and have not merely inherited from what is. */
  own(stage: Stage): number[] {
    const [{ main }, nodes] = [linksOf(stage), this.list(stage)];
    return this.picked?.stage === stage ? nodes : nodes.filter((node) => this.origins[main[node]]);
  }
}
