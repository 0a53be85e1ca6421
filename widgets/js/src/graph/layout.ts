// Positions from Graphviz, which runs in a worker. It is given numbers alone, never users' text.

import { getOrMake } from "../base/caches";
import { fromBase64, gunzipped } from "../base/packed";

export interface Size {
  width: number;
  height: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Edge {
  from: number;
  to: number;
  /** It is kept straight, at the cost of the others. */
  isMain: boolean;
}

export interface Layout extends Size {
  /** The top left corner of each box. */
  corners: Point[];
  /** An SVG path for each edge. */
  paths: string[];
}

interface Graphviz {
  bb: string;
  objects?: { name: string; pos: string }[];
  edges?: { id: string; pos?: string }[];
}

type Reply = { result?: Graphviz; error?: string };

const POINTS_PER_INCH = 72;
const MOST_CACHED = 500;
const MOST_CURVED = 250; // routing more edges than this takes too long
const SHORT_DROP = 30; // nothing is in the way of such an edge, and Graphviz would make it wavy
const ARROW = 6;
const numbers = (text: string) => text.split(",").map(Number);

function toDot(boxes: Size[], edges: Edge[]): string {
  const inches = (points: number) => (points / POINTS_PER_INCH).toFixed(3);
  const effort = edges.length > MOST_CURVED ? "splines=line, nslimit=1, nslimit1=1, mclimit=0.1" : "nslimit=8";
  return `digraph {
    graph [ranksep=0.28, nodesep=0.22, ${effort}];
    node [shape=box, fixedsize=true, label=""]; edge [arrowsize=0.5, tailport=s, headport=n];
    ${boxes.map(({ width, height }, index) => `${index} [width=${inches(width)}, height=${inches(height)}];`).join("")}
    ${edges.map(({ from, to, isMain }, index) => `${from} -> ${to} [id=${index}, weight=${isMain ? 4 : 1}];`).join("")}
  }`;
}

/** Graphviz's y axis points up, and a spline is `e,tip start control control end ...`. */
function toPath(spline: string, height: number): string {
  const [tip, start, ...curve] = spline
    .slice(2)
    .split(" ")
    .map(numbers)
    .map(([x, y]) => [x, Number((height - y).toFixed(1))]);
  const drop = tip[1] - start[1];
  if (drop > 0 && drop < SHORT_DROP) {
    const end = tip[1] - ARROW;
    return `M${start} C${start[0]},${end} ${tip[0]},${start[1]} ${tip[0]},${end} L${tip}`;
  }
  return `M${start} C${curve.join(" ")} L${tip}`;
}

function read(placed: Graphviz, boxes: Size[]): Layout {
  const [, , width, height] = numbers(placed.bb);
  const layout: Layout = { width, height, corners: [], paths: [] };
  for (const { name, pos } of placed.objects ?? []) {
    const [[x, y], box] = [numbers(pos), boxes[Number(name)]];
    layout.corners[Number(name)] = { x: x - box.width / 2, y: height - y - box.height / 2 };
  }
  for (const { id, pos } of placed.edges ?? []) layout.paths[Number(id)] = pos ? toPath(pos, height) : "";
  return layout;
}

async function workerUrl(): Promise<string> {
  const source = gunzipped(fromBase64(PACKED_WORKER));
  return URL.createObjectURL(await new Response(source, { headers: { "content-type": "text/javascript" } }).blob());
}

export class Layouter {
  private readonly url = workerUrl();
  /** A worker needs the main thread in order to start, so long work there should wait for this. */
  readonly worker = this.url.then((url) => this.start(url));
  private requests = 0;
  private failure?: string;
  private readonly pending = new Map<number, (reply: Reply) => void>();
  private readonly cache = new Map<string, Promise<Layout>>();

  private start(url: string): Promise<Worker> {
    const worker = new Worker(url);
    worker.onmessage = ({ data }) => this.pending.get(data.id)?.(data);
    worker.onerror = (event) => {
      this.failure = event.message ?? "no worker could start";
      this.pending.forEach((reply) => reply({ error: this.failure }));
    };
    return new Promise((resolve) => {
      for (const event of ["message", "error"]) worker.addEventListener(event, () => resolve(worker), { once: true });
    });
  }

  private async graphviz(dot: string): Promise<Graphviz> {
    const [id, worker] = [this.requests++, await this.worker];
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(new Error(this.failure));
      this.pending.set(id, ({ result, error }) => {
        this.pending.delete(id);
        if (result) resolve(result);
        else reject(new Error(error));
      });
      worker.postMessage({ id, dot });
    });
  }

  /** Equal graphs, such as a model's blocks, are laid out once. */
  layout(boxes: Size[], edges: Edge[]): Promise<Layout> {
    const dot = toDot(boxes, edges);
    if (this.cache.size > MOST_CACHED) this.cache.clear();
    return getOrMake(this.cache, dot, async () => read(await this.graphviz(dot), boxes));
  }

  dispose(): void {
    void this.worker.then((worker) => worker.terminate());
    void this.url.then(URL.revokeObjectURL);
  }
}
