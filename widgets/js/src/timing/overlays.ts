// Heat for the source and the graphs.

import { percent } from "../base/figures";
import { largest, sum } from "../base/totalling";
import type { Heat, Overlay } from "../kit/feature";
import { innermostLine, keyOfLine, linesOfCall } from "../report/origins";
import type { Measure, Owners, Portion, Tally } from "./measure";

/** The level of the largest layer. Only a group of layers is hotter. */
const HOTTEST_LAYER = 0.75;

const TITLES = { time: "Time", FLOPs: "FLOPs", bytes: "Bytes read and written" };

function level(measure: Measure, value: number): number {
  const { largest, total } = measure;
  if (value <= largest || !largest) return largest && (HOTTEST_LAYER * value) / largest;
  return HOTTEST_LAYER + ((1 - HOTTEST_LAYER) * (value - largest)) / (total - largest);
}

function legend(owners: Owners, measure: Measure): string {
  const { layers, indices, report } = owners;
  const unowned = measure.strays + sum(indices.map((each) => (layers[each].origins.length ? 0 : measure.values[each])));
  const signs = [
    "~ is an estimated share",
    report.sources.length > 0 && "Σ includes the lines called",
    indices.some((each) => measure.values[each] == null) && "+ leaves out layers with no figure",
    unowned > 0 && `${percent(unowned, measure.total)} has no known owner`,
  ];
  return `${TITLES[measure.name]}: ${measure.source}. ${signs.filter(Boolean).join("; ")}.`;
}

export function overlays(measures: Measure[]): Overlay[] {
  return measures.map((measure) => {
    const { owners } = measure;
    const { report, engine } = owners;
    const byLine = () => [
      owners.byCall((call) => [innermostLine(report, call)]),
      owners.byCall((call) => linesOfCall(report, call)),
    ];
    const heat = (tally: Tally | undefined) =>
      tally && { level: level(measure, tally.value), amount: tally.value, text: measure.text(tally) };
    let portions: Map<string | undefined, Portion>[] | undefined;
    let hottest: number | undefined;
    return {
      name: measure.name,
      legend: legend(owners, measure),
      nodes: (stage, nodes) => heat(measure.tally(owners.ofNodes(stage, nodes), stage !== engine)),
      module: (path) => heat(measure.ofModule(path)),
      // A caller's figure includes what it calls, but its colour does not, so that only the lines at work are hot.
      line(line): Heat | undefined {
        const [own, all] = (portions ??= byLine());
        hottest ??= largest([...own].map(([key, portion]) => (key ? measure.tally(portion)?.value : 0)));
        const [part, tally] = [own, all].map((each) => measure.tally(each.get(keyOfLine(line))));
        if (!tally) return undefined;
        const calls = tally.value > (part?.value ?? 0) * (1 + 1e-9);
        return { level: (part?.value ?? 0) / (hottest || 1), text: `${calls ? "Σ" : ""}${measure.text(tally)}` };
      },
    };
  });
}
