// Positions from Graphviz. It is given numbers alone, never users' text.

import type { Group, Member, Outline, Scene } from "./outline";

export interface Size {
  width: number;
  height: number;
}

export interface Rect extends Size {
  x: number;
  y: number;
}

export interface Layout extends Size {
  boxes: Map<Member, Rect>;
  frames: Map<Group, Rect>;
  edges: { from: Member; to: Member; path: string }[];
}

interface Graphviz {
  bb: string;
  objects?: { _gvid: number; name: string; pos?: string; bb?: string }[];
  edges?: { tail: number; head: number; pos?: string }[];
}

const POINTS_PER_INCH = 72;
const numbers = (text: string) => text.split(",").map(Number);

function toDot(outline: Outline, scene: Scene, sizeOf: (box: Member) => Size, frames: Group[]): string {
  const ids = new Map(scene.boxes.map((box, index) => [box, index]));
  const declare = (member: Member): string => {
    if (outline.isOpen(member)) {
      // The label only makes room for the one that we draw.
      const label = "x".repeat(Math.min(member.label.length, 30) + 3);
      return `subgraph cluster${frames.push(member) - 1} { label="${label}"; ${member.members.map(declare).join("")} }`;
    }
    const { width, height } = sizeOf(member);
    return `${ids.get(member)} [width=${width / POINTS_PER_INCH}, height=${height / POINTS_PER_INCH}];`;
  };
  return `digraph {
    graph [ranksep=0.3, nodesep=0.22, newrank=true, fontsize=12, fontname=Courier];
    node [shape=box, fixedsize=true, label=""]; edge [arrowsize=0.5];
    ${outline.root.members.map(declare).join("")}
    ${scene.edges.map(({ from, to }) => `${ids.get(from)} -> ${ids.get(to)};`).join("")}
  }`;
}

/** Graphviz's y axis points up, and a spline is `e,tip start control control end ...`. */
function toPath(spline: string, height: number): string {
  const [tip, start, ...curve] = spline
    .slice(2)
    .split(" ")
    .map(numbers)
    .map(([x, y]) => `${x},${(height - y).toFixed(1)}`);
  return `M${start} C${curve.join(" ")} L${tip}`;
}

export class Layouter {
  private worker?: Worker;
  private url = "";
  private requests = 0;
  private readonly pending = new Map<number, (reply: { result?: Graphviz; error?: string }) => void>();

  private start(): Worker {
    this.url = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
    const worker = new Worker(this.url);
    worker.onmessage = ({ data }) => this.pending.get(data.id)?.(data);
    worker.onerror = (event) =>
      this.pending.forEach((reply) => reply({ error: event.message ?? "no worker could start" }));
    return worker;
  }

  private graphviz(dot: string): Promise<Graphviz> {
    const id = this.requests++;
    (this.worker ??= this.start()).postMessage({ id, dot });
    return new Promise((resolve, reject) => {
      this.pending.set(id, ({ result, error }) => {
        this.pending.delete(id);
        if (result) resolve(result);
        else reject(new Error(error));
      });
    });
  }

  async layout(outline: Outline, scene: Scene, sizeOf: (box: Member) => Size): Promise<Layout> {
    const frames: Group[] = [];
    const placed = await this.graphviz(toDot(outline, scene, sizeOf, frames));
    const [, , width, height] = numbers(placed.bb);
    const layout: Layout = { width, height, boxes: new Map(), frames: new Map(), edges: [] };
    const byId = new Map<number, Member>();
    for (const { _gvid, name, pos, bb } of placed.objects ?? []) {
      if (name.startsWith("cluster") && bb) {
        const [left, bottom, right, top] = numbers(bb);
        layout.frames.set(frames[Number(name.slice("cluster".length))], {
          x: left,
          y: height - top,
          width: right - left,
          height: top - bottom,
        });
      } else if (pos) {
        const box = scene.boxes[Number(name)];
        const [[x, y], size] = [numbers(pos), sizeOf(box)];
        byId.set(_gvid, box);
        layout.boxes.set(box, { ...size, x: x - size.width / 2, y: height - y - size.height / 2 });
      }
    }
    for (const { tail, head, pos } of placed.edges ?? []) {
      const [from, to] = [byId.get(tail), byId.get(head)];
      if (pos && from !== undefined && to !== undefined) layout.edges.push({ from, to, path: toPath(pos, height) });
    }
    return layout;
  }

  dispose(): void {
    this.worker?.terminate();
    URL.revokeObjectURL(this.url);
  }
}
