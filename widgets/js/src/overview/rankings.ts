// The overview's lists: the gravest findings, and what costs most. Each row leads into the graph and the source.

import { type Child, h, hint, prose } from "../base/dom";
import { amount, duration, percent } from "../base/figures";
import { positions } from "../base/lists";
import { count } from "../base/text";
import { expandable } from "../kit/chips";
import type { Host } from "../kit/feature";
import {
  type Costs,
  type FindingRecord,
  place,
  placeOfLine,
  type Report,
  type Stage,
  textOfLine,
} from "../report/report";
import { isInside, type Pick, pickOfFinding } from "../report/selection";

const MOST_FINDINGS = 3;
const MOST_COSTS = 5;

function findingRow(host: Host, finding: FindingRecord): HTMLElement {
  const { report } = host;
  const { kind, severity, message, stack } = finding;
  const onclick = () => {
    const pick = pickOfFinding(report, finding);
    if (!pick) return host.open("findings");
    if (pick.kind === "node") host.showStage(pick.stage);
    host.pick(pick);
  };
  return h(
    "button",
    { class: `finding ${severity}`, title: message, onclick },
    h("span", {}, h("b", {}, `${severity}: ${kind}`), stack.length > 0 && h("small", {}, place(report, stack[0]))),
    h("p", {}, ...prose(message)),
  );
}

export function findings(host: Host): Child {
  const told = host.report.error?.message ?? "";
  const findings = host.report.findings.filter(({ message }) => !told.includes(message));
  if (!findings.length) return undefined;
  // Notes must not push what costs most off the first screen.
  const grave = findings.filter(({ severity }) => severity !== "note").length;
  const rows = expandable(findings, Math.min(MOST_FINDINGS, grave + 1), (finding) => findingRow(host, finding));
  return h("section", { class: "findings" }, h("h3", {}, "Findings"), ...rows);
}

interface Cost {
  label: string;
  detail: string;
  value: number;
  estimated?: boolean;
  pick(): Pick;
}

function ranking(host: Host, engine: Stage, costs: Costs, noun: string, rows: Cost[]): Child {
  if (!rows.length) return undefined;
  const isTime = costs.measure === "time";
  const row = ({ label, detail, value, estimated, pick }: Cost) => {
    const onclick = () => {
      if (!isTime && !host.overlay) host.showOverlay("FLOPs");
      host.showStage(engine.name);
      host.pick(pick());
    };
    return h(
      "button",
      { class: "cost", title: `${label}  ${detail}`, style: `--share: ${value / rows[0].value}`, onclick },
      h("span", { class: "what" }, h("code", {}, label), h("small", {}, detail)),
      h("span", {}, `${estimated ? "~" : ""}${isTime ? duration(value) : amount(value, "FLOP")}`),
      hint(percent(value, costs.total)),
    );
  };
  const title = isTime ? `Slowest ${noun}` : `${noun[0].toUpperCase()}${noun.slice(1)} with most FLOPs`;
  return h("section", {}, h("h3", {}, title), ...expandable(rows, MOST_COSTS, row));
}

function callsWithin({ calls }: Report, modules: string[], title: string): Pick {
  const paths = [...new Set(calls.map((call) => call.module))];
  const inside = new Set(paths.filter((path) => modules.some((module) => isInside(path, module))));
  return { kind: "calls", calls: positions(calls, (call) => inside.has(call.module)), title };
}

/** The lines, modules and kinds of layer that cost most. Single layers follow if they were timed, or have no owners. */
export function costliest(host: Host, engine: Stage): Child[] {
  const { report } = host;
  const costs = report.overview?.costs;
  if (!costs?.total) return [];
  const lines = costs.lines.map(({ source, line, ...cost }): Cost => {
    const text = textOfLine(report, { source, line });
    const where = placeOfLine(report, { source, line });
    return { ...cost, label: text || where, detail: text ? where : "", pick: () => ({ kind: "line", source, line }) };
  });
  const modules = costs.modules.map(({ path, modules, ...cost }): Cost => {
    if (modules.length === 1) return { ...cost, label: path, detail: "", pick: () => ({ kind: "module", path }) };
    return { ...cost, label: path, detail: `×${modules.length}`, pick: () => callsWithin(report, modules, path) };
  });
  const kinds = costs.kinds.map(({ label, layers, value }): Cost => {
    const nodes = () => positions(engine.nodes, (node) => node.role !== "input" && node.label === label);
    const pick = (): Pick => ({ kind: "nodes", stage: engine.name, nodes: nodes(), title: label });
    return { value, label, detail: layers > 1 ? `×${layers}` : "", pick };
  });
  const layers = costs.layers.flatMap(({ node, value }): Cost[] => {
    const layer = engine.nodes[node];
    if (!layer) return []; // while another build's parts are arriving
    const pick = (): Pick => ({ kind: "node", stage: engine.name, node });
    const detail = layer.module || (layer.name === layer.label ? "" : layer.name);
    return [{ value, label: layer.label, detail, pick }];
  });
  const isLinked = lines.length + modules.length > 0;
  const notes = [
    costs.measure === "time"
      ? `Times are from ${costs.source}.`
      : `FLOPs are counted from ${costs.source}, not measured.`,
    costs.uncounted > 0 &&
      `${count(costs.uncounted, "layer")} with no figure ${costs.uncounted === 1 ? "is" : "are"} left out.`,
    [...lines, ...modules].some((each) => each.estimated) && "~ marks an estimated share of a fused layer.",
    isLinked && costs.unlinked > 0 && `${percent(costs.unlinked, costs.total)} could not be linked to the model.`,
  ];
  return [
    ranking(host, engine, costs, "lines", lines),
    ranking(host, engine, costs, "modules", modules),
    costs.kinds.some((each) => each.layers > 1) && ranking(host, engine, costs, "kinds of layer", kinds),
    (costs.measure === "time" || !isLinked) && ranking(host, engine, costs, "layers", layers),
    h("p", { class: "hint" }, notes.filter(Boolean).join(" ")),
  ];
}
