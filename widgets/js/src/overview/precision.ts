// The precision in which the engine computes, as an overlay.

import { percent } from "../base/figures";
import { groupBy } from "../base/lists";
import { sum } from "../base/totalling";
import type { Heat, Overlay } from "../kit/feature";
import { innermostLine, keyOfLine } from "../report/origins";
import { type Overview, type Report, shortDtype, type Stage } from "../report/report";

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
function heatOf(engine: Stage, layers: Iterable<number>): Heat | undefined {
  const nodes = [...new Set(layers)].map((layer) => engine.nodes[layer]).filter((node) => node?.precision);
  const ranked = [...groupBy(nodes, (node) => node.precision as string)]
    .map(([dtype, group]) => ({ dtype, weight: sum(group.map((node) => 1 + (node.flops ?? 0))) }))
    .sort((a, b) => b.weight - a.weight);
  if (!ranked.length) return undefined;
  const names = ranked.slice(0, 2).map(({ dtype }) => shortDtype(dtype));
  return { level: LEVEL, color: colorOf(ranked[0].dtype), text: names.join("+") + (ranked.length > 2 ? "…" : "") };
}

export function precisionOverlay(report: Report, engine: Stage, totals: Overview["precisions"]): Overlay {
  const links = engine.nodes.flatMap(({ origins, role }, layer) =>
    role === "op" ? origins.map((origin) => ({ origin, layer })) : [],
  );
  const byOrigin = groupBy(links, ({ origin }) => origin);
  const byLine = groupBy(links, ({ origin }) => innermostLine(report, report.origins[origin]));
  const heat = (found: typeof links = []) =>
    heatOf(
      engine,
      found.map(({ layer }) => layer),
    );
  const flops = sum(totals.map((each) => each.flops));
  const key = totals.flatMap(({ dtype, flops: part }) =>
    dtype ? [{ color: colorOf(dtype), text: part ? `${dtype} ${percent(part, flops)}` : dtype }] : [],
  );
  return {
    name: PRECISION,
    key,
    legend: `${flops ? "Shares of the FLOPs. " : ""}A line or an op has the precision of the layers that it became.`,
    nodes: (stage, nodes) =>
      stage === engine
        ? heatOf(engine, nodes)
        : heat(nodes.flatMap((node) => stage.nodes[node].origins).flatMap((origin) => byOrigin.get(origin) ?? [])),
    line: (line) => heat(byLine.get(keyOfLine(line))),
  };
}
