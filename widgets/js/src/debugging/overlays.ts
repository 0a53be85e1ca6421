// Colouring by a figure that each node of one stage has.

import { largest } from "../base/totalling";
import type { Heat, Host, Overlay } from "../kit/feature";
import { keyOfLine, linesOfCall } from "../report/origins";
import { type Line, type Stage, stageNamed } from "../report/report";
import { addedText, figure, infinities, magnitude } from "./numbers";
import { tensorsOf } from "./sections";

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
    for (const key of score ? linesOfCall(report, report.origins[origin]) : []) {
      byLine.set(key, Math.max(byLine.get(key) ?? 0, score));
    }
  });
  const shown = (score?: number) => (score ? heat(score) : undefined);
  const scoreOf = (stage: Stage, node: number) =>
    stage.name === measured.name ? scores[node] : largest(stage.nodes[node].origins.map((each) => byOrigin[each]));
  return {
    nodes: (stage: Stage, nodes: number[]) => shown(largest(nodes.map((node) => scoreOf(stage, node)))),
    line: (line: Line) => shown(byLine.get(keyOfLine(line))),
  };
}

function addedError(host: Host): Overlay[] {
  const { precision } = host.report;
  const stage = precision && stageNamed(host.report, precision.stage);
  if (!stage) return [];
  const worst = largest(precision.added);
  const heat = (score: number) => ({ level: Math.sqrt(score / worst), text: addedText(score) });
  const legend = "The most relative error that an op adds, interpreted, against float32. A fused op may add less.";
  return [{ name: ADDED_ERROR, legend, ...overlay(host, stage, precision.added, heat) }];
}

function largestValue(host: Host): Overlay[] {
  const { stages, statistics } = host.report;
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
