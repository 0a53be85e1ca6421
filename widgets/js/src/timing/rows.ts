// What the inspector says of the selection's time and work.

import { getOrMake } from "../base/caches";
import { h, hint } from "../base/dom";
import { percent } from "../base/figures";
import { count } from "../base/text";
import { chip, expandable } from "../kit/chips";
import type { Host, Row } from "../kit/feature";
import { callOf, lineKey } from "../report/origins";
import { place } from "../report/report";
import { isInside } from "../report/selection";
import { isPart, type Measure, type Owners, type Portion, whole } from "./measure";

const MOST_SHARERS = 6;

function selected({ selection, report }: Host, owners: Owners): Portion | undefined {
  const { pick, picked, calls } = selection;
  if (picked) return owners.ofNodes(picked.stage, picked.nodes);
  const isChosen = (call: number) =>
    pick?.kind === "module" ? isInside(report.calls[call].module, pick.path) : calls.has(call);
  return owners.byCall((call) => (isChosen(call) ? [true] : [])).get(true);
}

/** The lines that share some layers, each with its estimated part of them. */
function sharers(host: Host, owners: Owners, measure: Measure, layers: number[]): Row[] {
  const { report } = host;
  const parts = new Map<string, { frame: number; value: number }>();
  for (const layer of layers) {
    for (const [origin, share] of owners.shares(layer)) {
      const frame = callOf(report, origin).stack[0];
      if (frame === undefined || !share) continue;
      const part = getOrMake(parts, lineKey(report, frame), () => ({ frame, value: 0 }));
      part.value += (measure.values[layer] ?? 0) * share;
    }
  }
  const ranked = [...parts.values()].sort((a, b) => b.value - a.value);
  const chips = expandable(ranked, MOST_SHARERS, ({ frame, value }) => {
    const { source, line } = report.frames[frame];
    return chip(place(report, frame), `~${measure.format(value)}`, () => host.pick({ kind: "line", source, line }));
  });
  return ranked.length > 1 ? [["shared by", ...chips]] : [];
}

export function rows(host: Host, owners: Owners, measures: Measure[]): Row[] {
  const portion = selected(host, owners);
  if (!portion?.size) return [];
  const isLinked = host.selection.picked?.stage !== owners.engine;
  const shared = [...portion.keys()].filter((layer) => portion.get(layer) && isPart(portion.get(layer) ?? 1));
  const made: Row[] = [];
  const time = measures.find((measure) => measure.name === "time");
  if (time) {
    const [tally, fused] = [time.tally(portion, isLinked), time.tally(whole(shared))];
    let grounds = tally?.isEstimate ? ", by an inferred link" : "";
    if (fused)
      grounds = `, with an estimated share of ${count(shared.length, "fused layer")} (${time.format(fused.value)})`;
    const said = tally && [h("b", {}, time.text(tally)), hint(` ${percent(tally.value, time.total)}${grounds}`)];
    made.push(["time", ...(said ?? [hint("not measured")])]);
    if (tally) made.push(...sharers(host, owners, time, portion.size === 1 ? [...portion.keys()] : shared));
  }
  const work = measures.flatMap((measure) => {
    const tally = measure !== time && measure.tally(selected(host, measure.owners), isLinked);
    return tally ? [measure.text(tally)] : [];
  });
  if (work.length) made.push(["work", work.join(", "), hint(" from the shapes")]);
  if (portion.size === 1 && owners.layers[[...portion.keys()][0]].opaque) {
    made.push(["opaque", "TensorRT reports this whole region as one layer."]);
  }
  return made;
}
