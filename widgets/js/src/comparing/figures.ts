// The table at the top of a comparison: a row of figures for each build.

import { type Child, h } from "../base/dom";
import { duration, percent, relativeError, size } from "../base/figures";
import { grouped } from "../base/text";
import { sum } from "../base/totalling";
import { swatch } from "../kit/chips";
import { colorOf } from "../overview/precision";
import type { Build } from "./build";

interface Column {
  title: string;
  /** Less is better in every column. */
  value(build: Build): number | undefined;
  text(value: number): string;
}

export const LETTERS = ["a", "b"];

function layerTime({ report }: Build): number | undefined {
  return report.overview?.costs?.measure === "time" ? report.overview.costs.total : undefined;
}

const COLUMNS: Column[] = [
  { title: "latency", value: ({ report }) => report.timing?.latency?.median, text: duration },
  { title: "sum of layers", value: layerTime, text: duration },
  { title: "layers", value: ({ stage }) => stage.size, text: grouped },
  { title: "weights", value: ({ stage }) => stage.memory?.weights, text: size },
  { title: "activations", value: ({ stage }) => stage.memory?.activations, text: size },
];

function change(before: number | undefined, after: number): Child {
  if (!before || before === after) return undefined;
  const [style, sign] = after > before ? ["worse", "+"] : ["better", "−"];
  return h("small", { class: style }, sign + percent(Math.abs(after - before), before));
}

/** Shares of the FLOPs, or of the layers if those are not known. As in the overview, every layer counts. */
function precisions({ report }: Build): Child[] {
  const totals = report.overview?.precisions ?? [];
  const weights = totals.map((each) => (totals.some(({ flops }) => flops) ? each.flops : each.layers));
  return totals.map(({ dtype }, index) => {
    const text = `${dtype} ${percent(weights[index], sum(weights))}`;
    return !!dtype && weights[index] > 0 && h("span", { class: "share" }, swatch(colorOf(dtype)), text);
  });
}

export function figures(builds: Build[], error: number | null): HTMLElement {
  const columns = COLUMNS.filter((column) => builds.some((build) => column.value(build) !== undefined));
  const rows = builds.map((build, side) => {
    const cells = columns.map((column) => {
      const value = column.value(build);
      if (value === undefined) return h("td", { class: "faint" }, "not known");
      return h("td", {}, column.text(value), side > 0 && change(column.value(builds[0]), value));
    });
    const { name } = build.report;
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, h("b", { class: "letter" }, LETTERS[side]), h("code", { title: name }, name)),
      ...cells,
      error !== null && h("td", { class: side ? "" : "faint" }, side ? errorText(error) : "reference"),
      h("td", { class: "shares" }, ...precisions(build)),
    );
  });
  const titles = ["", ...columns.map(({ title }) => title), ...(error === null ? [] : ["output error"]), "precision"];
  const head = h("tr", {}, ...titles.map((title) => h("th", { scope: "col" }, title)));
  return h("table", { class: "figures" }, h("thead", {}, head), h("tbody", {}, ...rows));
}

function errorText(error: number): string {
  return error >= 1 ? "100% or more" : relativeError(error);
}
