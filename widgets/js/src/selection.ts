// One selection links all views. Whatever is picked stands for a set of trace ops, the origins, and every node
// that carries one of them belongs to it.

import type { Report, Stage } from "./report";

export type Pick =
  | { kind: "line"; source: number; line: number }
  | { kind: "node"; stage: string; node: number }
  | { kind: "calls"; calls: number[] };

function callsOnLine(report: Report, source: number, line: number): number[] {
  const frames = report.frames;
  const startsHere = frames.some((frame) => frame.source === source && frame.line === line);
  const matches = frames.map(
    (frame) =>
      frame.source === source && (startsHere ? frame.line === line : frame.line < line && line <= frame.end_line),
  );
  return report.calls.flatMap((call, index) => (call.stack.some((frame) => matches[frame]) ? [index] : []));
}

export class Selection {
  readonly calls: Set<number>;
  private readonly origins: Set<number>;
  private readonly byStage = new Map<Stage, Set<number>>();

  constructor(
    report: Report,
    readonly pick: Pick | null,
  ) {
    if (pick?.kind === "node") {
      this.origins = new Set(report.stages.find((stage) => stage.name === pick.stage)?.nodes[pick.node]?.origins);
      this.calls = new Set([...this.origins].map((origin) => report.origins[origin]));
    } else {
      this.calls = new Set(pick?.kind === "line" ? callsOnLine(report, pick.source, pick.line) : pick?.calls);
      this.origins = new Set(report.origins.flatMap((call, origin) => (this.calls.has(call) ? [origin] : [])));
    }
  }

  /** The selected nodes of a stage, in its order. */
  nodes(stage: Stage): Set<number> {
    if (this.pick?.kind === "node" && this.pick.stage === stage.name) return new Set([this.pick.node]);
    let found = this.byStage.get(stage);
    if (!found) {
      found = new Set();
      for (const [index, node] of stage.nodes.entries()) {
        if (node.origins.some((origin) => this.origins.has(origin))) found.add(index);
      }
      this.byStage.set(stage, found);
    }
    return found;
  }

  /** The selected nodes, with those first that say most: ops the user wrote, and links that TensorRT reported. */
  ranked(stage: Stage): number[] {
    const rank = (index: number) => {
      const node = stage.nodes[index];
      return (node.role === "op" ? 0 : 4) + (node.inferred ? 2 : 0) + (node.reason ? 1 : 0);
    };
    return [...this.nodes(stage)].sort((a, b) => rank(a) - rank(b));
  }
}
