// A measure added up by line, by module, by layer type and by precision.

import { h } from "../base/dom";
import { groupBy } from "../base/lists";
import { count } from "../base/text";
import type { Host } from "../kit/feature";
import { innermostLine, lineOfKey } from "../report/origins";
import { placeOfLine, shortDtype, type StageNode, steps, textOfLine } from "../report/report";
import type { Pick } from "../report/selection";
import { type Bar, Bars, UNOWNED } from "./bars";
import { exact, type Measure, type Portion, whole } from "./measure";

const LISTED = 6;

interface Group {
  label: string;
  detail?: string;
  pick?: Pick;
}

export function totals(host: Host, measure: Measure): [HTMLElement, Bars][] {
  const { owners } = measure;
  const { report, layers, indices, engine } = owners;
  const nodes = (portion: Portion, title: string): Pick => {
    return { kind: "nodes", stage: engine.name, nodes: [...portion.keys()], title };
  };

  function section(
    title: string,
    unknown: string,
    portions: Map<string | undefined, Portion>,
    describe: (key: string, portion: Portion) => Group,
  ): [HTMLElement, Bars][] {
    if (![...portions.keys()].some(Boolean)) return [];
    if (measure.strays && !portions.has(undefined)) portions.set(undefined, new Map());
    const bars = [...portions].flatMap(([key, portion]): Bar[] => {
      const isUnknown = key === undefined;
      const found = measure.tally(portion, unknown === UNOWNED) ?? exact(0);
      const tally = { ...found, value: found.value + (isUnknown ? measure.strays : 0) };
      const { label, detail, pick = nodes(portion, label) } = isUnknown ? { label: unknown } : describe(key, portion);
      const [choose, picked] = [() => host.pick(portion.size ? pick : null), JSON.stringify(pick)];
      const isSelected = () =>
        host.selection.pick?.kind === pick.kind && JSON.stringify(host.selection.pick) === picked;
      return tally.value ? [{ label, detail, tally, isUnknown, choose, isSelected }] : [];
    });
    const list = new Bars(title, measure, bars, LISTED);
    return [[h("section", {}, h("h3", {}, title), list.element), list]];
  }

  const byLayer = (key: (layer: StageNode) => string | undefined) =>
    new Map([...groupBy(indices, (index) => key(layers[index]))].map(([name, group]) => [name, whole(group)]));
  const counted = (label: string, portion: Portion) => ({ label, detail: count(portion.size, "layer") });
  const lines = owners.byCall((call) => [innermostLine(report, call)]);
  const modules = owners.byCall((call) => [steps(report.calls[call].module)[0] ?? ""]);
  const kinds = byLayer(({ kind, opaque }) => (opaque ? "opaque region" : kind === "unknown" ? undefined : kind));
  const precisions = byLayer(({ precision }) => (precision ? shortDtype(precision) : undefined));
  return [
    ...section("By line", UNOWNED, lines, (key) => {
      const pick = { kind: "line", ...lineOfKey(key) } as const;
      const text = textOfLine(report, pick);
      return text ? { label: text, detail: `line ${pick.line}`, pick } : { label: placeOfLine(report, pick), pick };
    }),
    ...section("By module", UNOWNED, modules, (path) =>
      path ? { label: path, pick: { kind: "module", path } } : { label: report.name, detail: "top level" },
    ),
    ...section("By layer type", "type not known", kinds, counted),
    ...section("By precision", "precision not known", precisions, counted),
  ];
}
