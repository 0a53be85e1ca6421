// Colouring by a figure that each node of one stage has.

import type { Heat, Host, Overlay } from "../feature";
import { type Stage, stageNamed } from "../report";
import { addedText, figure, infinities, magnitude } from "./numbers";
import { sections, tensorsOf } from "./sections";

export const ADDED_ERROR = "Added error";

/** A box, a line or a node of another stage shows the largest score among the ops that it stands for. */
function overlay(host: Host, measured: Stage, scores: number[], heat: (score: number) => Heat) {
  const { report } = host;
  const byOrigin = new Float64Array(report.origins.length);
  const byLine = new Map<string, number>();
  measured.nodes.forEach(({ origins: [origin] }, node) => {
    if (origin !== undefined) byOrigin[origin] = Math.max(byOrigin[origin], scores[node]);
  });
  byOrigin.forEach((score, origin) => {
    for (const frame of score ? report.calls[report.origins[origin]].stack : []) {
      const key = `${report.frames[frame].source}:${report.frames[frame].line}`;
      byLine.set(key, Math.max(byLine.get(key) ?? 0, score));
    }
  });
  const shown = (score?: number) => (score ? heat(score) : undefined);
  const largest = (items: number[], score: (item: number) => number) =>
    items.reduce((most, item) => Math.max(most, score(item) || 0), 0);
  return {
    nodes: (stage: Stage, nodes: number[]) =>
      shown(
        largest(nodes, (node) =>
          stage.name === measured.name ? scores[node] : largest(stage.nodes[node].origins, (each) => byOrigin[each]),
        ),
      ),
    line: (source: number, line: number) => shown(byLine.get(`${source}:${line}`)),
  };
}

function addedError(host: Host): Overlay[] {
  const { precision } = sections(host);
  const stage = precision && stageNamed(host.report, precision.stage);
  if (!stage) return [];
  const worst = precision.added.reduce((most, each) => Math.max(most, each), 0);
  const heat = (score: number) => ({ level: Math.sqrt(score / worst), text: addedText(score) });
  const legend = "The most relative error that an op adds, interpreted, against float32. A fused op may add less.";
  return [{ name: ADDED_ERROR, legend, ...overlay(host, stage, precision.added, heat) }];
}

function largestValue(host: Host): Overlay[] {
  const { stages, statistics } = sections(host);
  const stage = stages.find(({ name }) => statistics?.stages[name]);
  if (!stage) return [];
  const scores = stage.nodes.map(({ role }, node) => {
    const tensor = role === "op" || role === "input" ? tensorsOf(host, stage, node)?.[0] : undefined;
    if (!tensor?.dtype.includes("float")) return 0;
    return tensor.nan ? Infinity : infinities(tensor) ? Number.MAX_VALUE : magnitude(tensor);
  });
  const heat = (score: number) => ({
    level: Math.min(1, Math.log2(1 + score) / 16) ** 2,
    text: score === Infinity ? "NaN" : score === Number.MAX_VALUE ? "inf" : figure(score, 3),
  });
  const legend = "The largest magnitude for the examples, interpreted. Full colour is float16's limit.";
  return [{ name: "Largest value", legend, ...overlay(host, stage, scores, heat) }];
}

export function overlays(host: Host): Overlay[] {
  return [...addedError(host), ...largestValue(host)];
}
