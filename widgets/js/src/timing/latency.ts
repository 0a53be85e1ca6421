// Plots of whole runs: their distribution, and their median across a sweep.

import { svg } from "../base/dom";
import { duration } from "../base/figures";
import { count, grouped } from "../base/text";
import { largest } from "../base/totalling";
import type { LatencyRecord, SweepRecord } from "../report/report";
import { Plot, roundStep } from "./plot";

const MOST_LABELLED = 8;

/** Durations up to `to` in one unit, with the decimals that they need. */
function inOneUnit(to: number): (ms: number, step: number) => string {
  const [factor, unit] = to >= 1000 ? [1e-3, "s"] : to >= 1 ? [1, "ms"] : [1e3, "µs"];
  const decimals = (step: number) => Math.max(0, Math.min(9, Math.ceil(-Math.log10(step * factor) - 1e-6)));
  return (ms, step) => (ms ? `${(ms * factor).toFixed(decimals(step))} ${unit}` : "0");
}

/** A latency of which every run was recorded. A console log states only a few figures. */
type Sampled = { [Field in keyof LatencyRecord]: NonNullable<LatencyRecord[Field]> };

export function isSampled(latency: LatencyRecord | null | undefined): latency is Sampled {
  return !!latency && [latency.histogram, latency.p5, latency.p95, latency.runs].every((each) => each != null);
}

export function distribution({ histogram, median, p5, p95, runs }: Sampled): Plot {
  const { counts } = histogram;
  const margin = histogram.end > histogram.start ? 0 : histogram.end / 100 || 1;
  const [start, end] = [histogram.start - margin, histogram.end + margin];
  const bin = (end - start) / counts.length;
  const room = margin * 8 || (end - start) / 50;
  const tallest = largest(counts, 1);
  const step = Math.max(1, roundStep(tallest, 4));
  const top = Math.ceil(tallest / step) * step;
  const ticks = () => Array.from({ length: top / step + 1 }, (_, index) => index * step);
  const axes = {
    x: { title: "time of a run", from: Math.max(0, start - room), to: end + room, format: inOneUnit(end) },
    y: { from: 0, to: top, ticks, format: (value: number) => grouped(value) },
  };
  const label = `The latency of ${count(runs, "run")}: median ${duration(median)}, p5 ${duration(p5)}, p95 ${duration(p95)}`;
  return new Plot(label, 190, axes, ({ x, y }) => [
    svg("rect", { class: "band", x: x(p5), width: Math.max(0, x(p95) - x(p5)), y: y(top), height: y(0) - y(top) }),
    ...counts.map((runs, index) => {
      const [from, to] = [start + index * bin, start + (index + 1) * bin];
      const height = runs && Math.max(1.5, y(0) - y(runs));
      const place = { x: x(from) + 0.5, width: Math.max(1, x(to) - x(from) - 1), y: y(0) - height, height };
      const title = `${count(runs, "run")} from ${duration(from, 1)} to ${duration(to, 1)}`;
      return svg("rect", { class: "bin", ...place }, svg("title", {}, title));
    }),
    svg("path", { class: "marker", d: `M${x(median)} ${y(top) - 2}V${y(0)}` }),
    svg("text", { class: "note", x: x(median), y: y(top) - 5, "text-anchor": "middle" }, "median"),
  ]);
}

export function sweepPlot({ dimension, points }: SweepRecord): Plot {
  const [first, last] = [points[0].size, points[points.length - 1].size];
  const isLog = first > 0 && last >= 8 * first;
  const room = isLog ? (last / first) ** 0.06 : (last - first) * 0.06 || 1;
  const [from, to] = isLog ? [first / room, last * room] : [first - room, last + room];
  const slowest = largest(points.map((point) => point.p95)) * 1.12 || 1;
  const ticks = (most: number) => {
    const position = (size: number) =>
      isLog ? Math.log(size / from) / Math.log(to / from) : (size - from) / (to - from);
    const kept: number[] = [];
    for (const { size } of points) {
      if (!kept.length || position(size) - position(kept[kept.length - 1]) >= 0.55 / most) kept.push(size);
    }
    return kept;
  };
  const axes = {
    x: { title: dimension, from, to, isLog, ticks, format: (size: number) => grouped(size) },
    y: { from: 0, to: slowest, format: inOneUnit(slowest) },
  };
  const label = `Latency by ${dimension}: ${points.map(({ size, median }) => `${duration(median)} at ${size}`).join(", ")}`;
  return new Plot(label, 190, axes, ({ x, y }) => {
    const line = (field: "median" | "p5" | "p95") => points.map((point) => `${x(point.size)} ${y(point[field])}`);
    let labelled = -Infinity;
    return [
      svg("path", { class: "band", d: `M${[...line("p95"), ...line("p5").reverse()].join("L")}Z` }),
      svg("path", { class: "curve", d: `M${line("median").join("L")}` }),
      ...points.flatMap(({ size, median, p5, p95 }) => {
        const title = `${dimension} = ${size}: ${duration(median)} (p5 ${duration(p5)}, p95 ${duration(p95)})`;
        const hasRoom = points.length <= MOST_LABELLED && x(size) - labelled > 46;
        if (hasRoom) labelled = x(size);
        const note = { class: "note", x: x(size) - 3, y: y(median) - 9, "text-anchor": "middle" };
        return [
          svg("circle", { class: "knot", cx: x(size), cy: y(median), r: 3 }, svg("title", {}, title)),
          hasRoom && svg("text", note, duration(median)),
        ];
      }),
    ];
  });
}
