// A tensor's magnitudes on a logarithmic axis, between its dtype's limits. Positive ones go up, and negative ones down.

import { type Child, h } from "../base/dom";
import { count } from "../base/text";
import type { TensorStatistics } from "../report/report";
import { cssPercent, figure, LIMITS } from "./numbers";

/** In powers of two. A limit that is farther than this from the values is drawn behind a break in the axis. */
const FARTHEST = 24;
const MOST_TICKS = 6;

interface Mark {
  at: number;
  label: string;
  side: "low" | "high";
  style: "own" | "other";
}

/** The limits as marks, and the span of the axis, in powers of two. */
function axisOf(tensor: TensorStatistics) {
  const { exponent, positive, negative } = tensor.histogram;
  let [low, high] = [exponent, exponent + Math.max(positive.length, negative.length, 1)];
  const [marks, breaks] = [[] as Mark[], [] as number[]];
  const { largest, normal } = LIMITS.get(tensor.dtype) ?? {};
  if (largest && largest > 2 ** 127) {
    // Whether a wide float would fit in float16 is the next question.
    marks.push({ at: 16, label: "float16", side: "high", style: "other" });
    [low, high] = [Math.min(low, 8), Math.max(high, 16)];
  }
  const own: [number | undefined, string, Mark["side"]][] = [
    [largest, "max", "high"],
    [normal, "normal", "low"],
  ];
  const isNear = (at: number) => low - FARTHEST <= at && at <= high + FARTHEST;
  const far: Mark[] = [];
  for (const [limit, name, side] of own) {
    if (!limit) continue;
    const digits = limit > 1 && limit < 1e6 ? 5 : 2;
    const mark: Mark = { at: Math.log2(limit), label: `${name} ${figure(limit, digits)}`, side, style: "own" };
    if (isNear(mark.at)) [low, high] = [Math.min(low, mark.at), Math.max(high, mark.at)];
    (isNear(mark.at) ? marks : far).push(mark);
  }
  const [span, gap] = [[low, high], Math.max(1, (high - low) / 10)];
  for (const mark of far) {
    breaks.push(mark.side === "high" ? high + gap : low - gap);
    marks.push({ ...mark, at: mark.side === "high" ? (high += 2 * gap) : (low -= 2 * gap) });
  }
  return { marks, breaks, low: low - gap / 2, high: high + gap / 2, span };
}

export function histogram(tensor: TensorStatistics): HTMLElement {
  const { exponent, positive, negative, sampled } = tensor.histogram;
  const { marks, breaks, low, high, span } = axisOf(tensor);
  const x = (at: number) => cssPercent((at - low) / (high - low));
  const tallest = Math.max(1, ...positive, ...negative);
  const bars = (bins: number[], sign: string) =>
    bins.map((elements, bin): Child => {
      if (!elements) return undefined;
      const [from, to] = [0, 1].map((end) => sign + figure(2 ** (exponent + bin + end), 3));
      const height = cssPercent(Math.sqrt(elements / tallest)); // so that a few outliers can be seen
      const style = `left: ${x(exponent + bin)}; width: ${cssPercent(1 / (high - low))}; height: ${height}`;
      return h("i", { style, title: `${count(elements, "element")} from ${from} to ${to}` });
    });
  const limits = marks.map(({ at, label, side, style }) =>
    h("div", { class: `dbg-limit ${side} ${style}`, style: `--at: ${x(at)}` }, h("span", {}, label)),
  );
  const [first, last] = [Math.ceil(span[0] * Math.log10(2)), Math.floor(span[1] * Math.log10(2))];
  const every = Math.ceil((last - first + 1) / MOST_TICKS);
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => first + index)
    .filter((power) => power % every === 0)
    .map((power) =>
      h("span", { style: `left: ${x(power * Math.log2(10))}` }, power > 3 ? `1e${power}` : figure(10 ** power)),
    );
  const label = `Magnitudes${sampled ? " of a sample" : ""}, against the limits of ${tensor.dtype}`;
  return h(
    "figure",
    { class: "dbg-histogram", role: "img", "aria-label": `${label}: ${marks.map((each) => each.label).join(", ")}` },
    h(
      "div",
      { class: "dbg-bars" },
      ...limits,
      h("div", { class: "up" }, negative.length > 0 && h("b", {}, "+"), ...bars(positive, "")),
      negative.length > 0 && h("div", { class: "down" }, h("b", {}, "−"), ...bars(negative, "-")),
    ),
    h("div", { class: "dbg-ticks" }, ...ticks, ...breaks.map((at) => h("span", { style: `left: ${x(at)}` }, "⋯"))),
  );
}
