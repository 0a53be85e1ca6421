// The precision in which the engine computes, as an overlay.

import { getOrMake } from "../base/caches";
import { percent } from "../base/figures";
import { groupBy } from "../base/lists";
import { sum } from "../base/totalling";
import type { Heat, Overlay } from "../kit/feature";
import { innermostLine, keyOfLine } from "../report/origins";
import { type PrecisionTotal, type Report, shortDtype, type Stage, type StageNode } from "../report/report";

export const PRECISION = "precision";

const LEVEL = 0.7;
const COLORS: [RegExp, string][] = [
  [/^(t?float32|tf32|float64)$/, "var(--wide)"],
  [/^float16$/, "var(--half)"],
  [/^bfloat16$/, "var(--brain)"],
  [/^(u?int|float)8/, "var(--eight)"],
  [/^(u?int|float)4/, "var(--four)"],
];

export function colorOf(dtype: string | null | undefined): string {
  return COLORS.find(([pattern]) => pattern.test(dtype ?? ""))?.[1] ?? "var(--stroke)";
}

/** The colour is that of the precision with most FLOPs, and the text names the two with most. */
function heatOf(engine: Stage, layers: number[] = []): Heat | undefined {
  const nodes = [...new Set(layers)].map((layer) => engine.nodes[layer]).filter((node) => node?.precision);
  const ranked = [...groupBy(nodes, (node) => node.precision as string)]
    .map(([dtype, group]) => ({ dtype, weight: sum(group.map((node) => 1 + (node.flops ?? 0))) }))
    .sort((a, b) => b.weight - a.weight);
  if (!ranked.length) return undefined;
  const names = ranked.slice(0, 2).map(({ dtype }) => shortDtype(dtype));
  return { level: LEVEL, color: colorOf(ranked[0].dtype), text: names.join("+") + (ranked.length > 2 ? "…" : "") };
}

export function precisionOverlay(report: Report, engine: Stage, totals: PrecisionTotal[]): Overlay {
  const layersOfOrigin = new Map<number, number[]>();
  const layersOfLine = new Map<string | undefined, number[]>();
  engine.nodes.forEach(({ origins, role }, layer) => {
    for (const origin of role === "op" ? origins : []) {
      getOrMake(layersOfOrigin, origin, () => []).push(layer);
      getOrMake(layersOfLine, innermostLine(report, report.origins[origin]), () => []).push(layer);
    }
  });
  const layersOf = ({ origins }: StageNode) => origins.flatMap((origin) => layersOfOrigin.get(origin) ?? []);
  const flops = sum(totals.map((each) => each.flops));
  const key = totals.flatMap(({ dtype, flops: part }) =>
    dtype ? [{ color: colorOf(dtype), text: part ? `${dtype} ${percent(part, flops)}` : dtype }] : [],
  );
  return {
    name: PRECISION,
    key,
    legend: `${flops ? "Shares of the FLOPs. " : ""}A line or an op has the precision of the layers that it became.`,
    nodes: (stage, nodes) =>
      heatOf(engine, stage === engine ? nodes : nodes.flatMap((node) => layersOf(stage.nodes[node]))),
    line: (line) => heatOf(engine, layersOfLine.get(keyOfLine(line))),
  };
}
