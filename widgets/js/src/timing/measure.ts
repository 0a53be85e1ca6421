// Something that each engine layer has an amount of: time, FLOPs or bytes. Lines, modules and the nodes of earlier
// stages own parts of layers, and the parts of a layer add up to one, so every sum is conserved.

import { cached, getOrMake } from "../base/caches";
import { amount, duration } from "../base/figures";
import { largest, sum } from "../base/totalling";
import { type Report, type Stage, type StageNode, steps } from "../report/report";

/** For each layer, by its index in the engine's nodes, the fraction of it that something owns. */
export type Portion = Map<number, number>;

export interface Tally {
  value: number;
  /** Whether it holds only a part of some layer, or a layer whose owner was inferred. */
  isEstimate: boolean;
  /** Whether some of its layers have no figure. */
  isPartial: boolean;
}

export function exact(value: number): Tally {
  return { value, isEstimate: false, isPartial: false };
}

function add(portion: Portion, layer: number, fraction: number): void {
  portion.set(layer, (portion.get(layer) ?? 0) + fraction);
}

export function whole(layers: number[]): Portion {
  return new Map(layers.map((layer) => [layer, 1]));
}

export function isPart(fraction: number): boolean {
  return fraction < 1 - 1e-6;
}

export class Measure {
  readonly total: number;
  readonly largest: number;

  constructor(
    readonly name: "time" | "FLOPs" | "bytes",
    /** Bytes are shared out differently from time and FLOPs. */
    readonly owners: Owners,
    readonly values: (number | null | undefined)[],
    readonly format: (value: number) => string,
    /** Where the figures came from. */
    readonly source: string,
    /** The rows of a profile that name no layer of the engine. */
    readonly strays = 0,
  ) {
    this.total = sum(values) + strays;
    this.largest = largest(values);
  }

  /** `isLinked` says that the portion was found through origins. There is no tally if no layer has a figure. */
  tally(portion: Portion | undefined, isLinked = true): Tally | undefined {
    const tally = exact(0);
    let [isKnown, isInCostlyLayer] = [false, false];
    for (const [layer, fraction] of portion ?? []) {
      const value = this.values[layer];
      isKnown ||= value != null;
      isInCostlyLayer ||= !!value;
      tally.isPartial ||= value == null;
      tally.value += fraction * (value ?? 0);
      const isInferred = isLinked && !!this.owners.layers[layer].inferred;
      tally.isEstimate ||= !!value && fraction > 0 && (isPart(fraction) || isInferred);
    }
    tally.isEstimate ||= isInCostlyLayer && !tally.value; // no share of a layer is an estimate too
    return isKnown ? tally : undefined;
  }

  /** Of a module and all that is inside it. The tree, the flame graph and the totals all show this figure. */
  ofModule(path: string): Tally | undefined {
    return this.tally(this.owners.byModule.get(path));
  }

  text({ value, isEstimate, isPartial }: Tally): string {
    return `${isEstimate ? "~" : ""}${this.format(value)}${isPartial ? "+" : ""}`;
  }
}

export function measuresOf(owners: Owners): Measure[] {
  const { report, engine, layers } = owners;
  const times = report.timing?.layers;
  const inputs = layers.flatMap((node) => (node.role === "input" ? node.tensors : []));
  const isDynamic = inputs.some(({ shape }) => shape?.some((size) => typeof size !== "number"));
  const shapes = times?.work ? "the timed shapes" : isDynamic ? "the opt shapes" : "the shapes";
  const measures = (["flops", "bytes"] as const).map((field, column) => {
    const values = times?.work?.map((each) => each[column]) ?? layers.map((layer) => layer[field]);
    const format = (value: number) => amount(value, column ? "B" : "FLOP");
    const sharing = column ? new Owners(report, engine, "byte_shares") : owners;
    return new Measure(column ? "bytes" : "FLOPs", sharing, values, format, `counted from ${shapes}, not measured`);
  });
  const counted = measures.filter((measure) => measure.total > 0);
  if (!times) return counted;
  const source = `${times.statistic}s from ${times.source}`;
  const strays = sum(times.unmatched.map((row) => row.ms));
  return [new Measure("time", owners, times.ms, duration, source, strays), ...counted];
}

/** Who owns which part of each layer. */
export class Owners {
  readonly layers: StageNode[];
  /** The indices of the layers, which leaves out the inputs. */
  readonly indices: number[];
  private readonly byOrigin = new Map<number, Portion>();
  private modules?: Map<string | undefined, Portion>;

  constructor(
    readonly report: Report,
    readonly engine: Stage,
    private readonly field: "shares" | "byte_shares" = "shares",
  ) {
    this.layers = engine.nodes;
    this.indices = [...this.layers.keys()].filter((index) => this.layers[index].role !== "input");
    for (const index of this.indices) {
      for (const [origin, share] of this.shares(index)) add(entry(this.byOrigin, origin), index, share);
    }
  }

  shares(layer: number): [origin: number, share: number][] {
    const { origins } = this.layers[layer];
    const shares = this.layers[layer][this.field] ?? this.layers[layer].shares;
    return origins.map((origin, index) => [origin, shares?.[index] ?? 1 / origins.length]);
  }

  /** Each part of each layer goes to the keys of its call. A layer with no origin goes to the key `undefined`. */
  byCall<K>(keys: (call: number) => Iterable<K | undefined>): Map<K | undefined, Portion> {
    const found = new Map<K | undefined, Portion>();
    for (const layer of this.indices) {
      if (!this.layers[layer].origins.length) add(entry(found, undefined), layer, 1);
      for (const [origin, share] of this.shares(layer)) {
        for (const key of keys(this.report.origins[origin])) add(entry(found, key), layer, share);
      }
    }
    return found;
  }

  /** By path, each with all that is inside it. */
  get byModule(): Map<string | undefined, Portion> {
    return (this.modules ??= this.byCall((call) => enclosing(this.report.calls[call].module)));
  }

  ofNodes(stage: Stage, nodes: number[]): Portion {
    if (stage === this.engine) return whole(nodes.filter((node) => this.layers[node]?.role === "op"));
    const portion: Portion = new Map();
    const parts = this.byNode(stage);
    for (const node of nodes) for (const [layer, fraction] of parts.get(node) ?? []) add(portion, layer, fraction);
    return portion;
  }

  /** An origin's part goes evenly to the nodes that best stand for it: those that compute, and have it first. */
  private readonly byNode = cached((stage: Stage): Map<number, Portion> => {
    const carriers = new Map<number, { rank: number; nodes: number[] }>();
    stage.nodes.forEach(({ origins, role }, node) =>
      origins.forEach((origin, position) => {
        if (!this.byOrigin.has(origin)) return;
        const [rank, best] = [(role === "op" ? 0 : 2) + (position ? 1 : 0), carriers.get(origin)];
        if (!best || rank < best.rank) carriers.set(origin, { rank, nodes: [node] });
        else if (rank === best.rank) best.nodes.push(node);
      }),
    );
    const found = new Map<number, Portion>();
    for (const [origin, { nodes }] of carriers) {
      for (const [layer, share] of this.byOrigin.get(origin) ?? []) {
        for (const node of nodes) add(entry(found, node), layer, share / nodes.length);
      }
    }
    return found;
  });
}

/** The path of a module and of each one around it, the outermost first. */
function enclosing(module: string): string[] {
  return steps(module).map((_, depth, all) => all.slice(0, depth + 1).join("."));
}

function entry<K>(portions: Map<K, Portion>, key: K): Portion {
  return getOrMake(portions, key, () => new Map());
}
