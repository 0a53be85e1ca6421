// One check in full: its constraints as a tree, beside the op's table of dtypes.

import { h, prose } from "../base/dom";
import type { CheckRecord, DtypeTable, Report } from "../report/report";

const HEADINGS = { all: "all of", any: "one of", not: "not", if: "if" };

export function mark(passed: boolean): HTMLElement {
  const outcome = passed ? "passed" : "failed";
  return h("span", { class: `mark ${outcome}`, role: "img", "aria-label": outcome }, passed ? "✓" : "✗");
}

/** A clause that is only a condition is neither right nor wrong, so it says "yes" or "no". */
function clause(report: Report, index: number, isCondition = false, prefix = ""): HTMLElement {
  const verdict = report.verdicts[index];
  const values = Object.entries(verdict.values).map(([name, value]) => `${name} is ${value}`);
  const children = verdict.clauses.map((each, position) => {
    const onlyAsks = isCondition || verdict.kind === "not" || (verdict.kind === "if" && position === 0);
    const branch = report.verdicts[verdict.clauses[0]].passed ? "then" : "else";
    return clause(report, each, onlyAsks, verdict.kind === "if" && position ? branch : "");
  });
  const heading = verdict.kind !== "test" && children.length > 0 && HEADINGS[verdict.kind];
  const said = h(
    "span",
    {},
    prefix && h("i", {}, `${prefix} `),
    heading ? h("i", {}, heading) : h("code", {}, verdict.text),
    values.length > 0 && h("span", { class: "values" }, values.join(", ")),
  );
  const sign = isCondition ? h("span", { class: "answer" }, verdict.passed ? "yes" : "no") : mark(verdict.passed);
  const style = !verdict.passed && !isCondition && !heading ? "clause broken" : "clause";
  return h("li", {}, h("div", { class: style }, sign, said), heading && h("ul", {}, ...children));
}

function short(dtype: string): string {
  return dtype.replace("bfloat", "bf").replace("float", "f").replace("int", "i");
}

/** The first of two axes runs down, and the last runs across. A cell has the dtypes of the results. */
function dtypeTable({ axes, cells, actual }: DtypeTable): HTMLElement {
  const names = Object.keys(axes);
  const [down, across] = names.length > 1 ? names : [undefined, names[0]];
  const rows = (down ? axes[down] : ["gives"]).map((label, row) => {
    const drawn = (axes[across] ?? []).map((option, column) => {
      const result = cells[row * axes[across].length + column] ?? null;
      const isActual = option === actual[across] && (!down || label === actual[down]);
      const outcome = result === null ? "refused" : "accepted";
      const title = `${down ? `${label} and ` : ""}${option}: ${result || outcome}${isActual ? " (this call)" : ""}`;
      const text = result === null ? (isActual ? "✗" : "·") : short(result.split(",")[0]) || "✓";
      return h("td", { class: outcome, title, "aria-current": isActual || undefined }, text);
    });
    return h("tr", {}, h("th", { scope: "row" }, short(label)), ...drawn);
  });
  const fixed = Object.entries(actual).flatMap(([name, value]) => (name in axes ? [] : [`${name} is ${value}`]));
  return h(
    "table",
    { class: "dtypes" },
    h("caption", {}, [down && `↓ ${down}`, `→ ${across}`, ...fixed].filter(Boolean).join("   ")),
    h("tr", {}, h("td"), ...(axes[across] ?? []).map((option) => h("th", { scope: "col" }, short(option)))),
    ...rows,
  );
}

export function details(report: Report, check: CheckRecord): HTMLElement {
  const table = report.dtype_tables[check.table ?? -1];
  const tree = (term: string, verdict: number | null) =>
    verdict === null ? [] : [h("dt", {}, term), h("dd", {}, h("ul", {}, clause(report, verdict)))];
  return h(
    "div",
    { class: "details" },
    check.mend && h("p", { class: "mend" }, ...prose(check.mend)),
    h("dl", { class: "verdicts" }, ...tree("requires", check.requirements), ...tree("guarantees", check.guarantees)),
    table && dtypeTable(table),
  );
}
