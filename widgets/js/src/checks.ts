// Each call's constraints, with the value and the verdict of every clause.

import { arrows, h, reveal, setSelected } from "./dom";
import { type Check, place, type Report } from "./report";
import type { Host, View } from "./feature";

const HEADINGS = { all: "all of", any: "one of", not: "not", if: "if" };

interface Group {
  check: Check;
  calls: number[];
  element?: HTMLElement;
  details?: HTMLElement;
}

function mark(passed: boolean): HTMLElement {
  return h(
    "span",
    { class: `mark ${passed ? "passed" : "failed"}`, role: "img", "aria-label": passed ? "passed" : "failed" },
    passed ? "✓" : "✗",
  );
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
  const isLeaf = verdict.kind === "test" || !children.length;
  return h(
    "li",
    {},
    h(
      "div",
      { class: !verdict.passed && !isCondition && isLeaf ? "clause broken" : "clause" },
      isCondition ? h("span", { class: "answer" }, verdict.passed ? "yes" : "no") : mark(verdict.passed),
      h(
        "span",
        {},
        prefix && h("i", {}, `${prefix} `),
        verdict.kind === "test" || isLeaf ? h("code", {}, verdict.text) : h("i", {}, HEADINGS[verdict.kind]),
        values.length > 0 && h("span", { class: "values" }, values.join(", ")),
      ),
    ),
    !isLeaf && h("ul", {}, ...children),
  );
}

function details(report: Report, check: Check): HTMLElement {
  return h(
    "dl",
    { class: "verdicts" },
    h("dt", {}, "requires"),
    h("dd", {}, h("ul", {}, clause(report, check.requirements))),
    check.guarantees !== null && h("dt", {}, "guarantees"),
    check.guarantees !== null && h("dd", {}, h("ul", {}, clause(report, check.guarantees))),
  );
}

function seen(report: Report, index: number): Record<string, string> {
  const { values, clauses } = report.verdicts[index];
  return Object.assign({}, values, ...clauses.map((each) => seen(report, each)));
}

export class ChecksView implements View {
  readonly element: HTMLElement;
  private readonly groups: Group[];

  constructor(private readonly host: Host) {
    const { report } = host;
    const groups = new Map<string, Group>(); // one row for an expression that runs many times with the same outcome
    for (const check of report.checks) {
      const { name, stack } = report.calls[check.call];
      const key = [name, stack[0], check.requirements, check.guarantees].join();
      if (!groups.has(key)) groups.set(key, { check, calls: [] });
      groups.get(key)?.calls.push(check.call);
    }
    this.groups = [...groups.values()];
    const onkeydown = arrows((step) => this.move(step));
    this.element = h("div", {
      class: "checks scroll",
      role: "listbox",
      "aria-label": "Checks",
      tabindex: 0,
      onkeydown,
    });
    for (const group of this.groups) this.element.append((group.element = this.row(group)));
    if (!this.groups.length) this.element.append(h("p", { class: "absent" }, "No op was checked."));
  }

  private row({ check, calls }: Group): HTMLElement {
    const { report } = this.host;
    const { name, stack } = report.calls[check.call];
    return h(
      "div",
      { class: "check", role: "option", onclick: () => this.host.pick({ kind: "calls", calls }) },
      h(
        "div",
        { class: "heading" },
        mark(check.passed),
        h("code", {}, name),
        h("span", { class: "values" }, Object.values(seen(report, check.requirements)).join(", ")),
        h(
          "span",
          { class: "place" },
          calls.length > 1 && `×${calls.length} · `,
          stack.length > 0 && place(report, stack[0]),
        ),
      ),
    );
  }

  private selected(): Group[] {
    return this.groups.filter((group) => group.calls.some((call) => this.host.selection.calls.has(call)));
  }

  private move(step: number): void {
    const group = this.groups[this.groups.indexOf(this.selected()[0]) + step];
    if (!group) return;
    this.host.pick({ kind: "calls", calls: group.calls });
    reveal(this.element, group.element);
  }

  update(scroll: boolean): void {
    const selected = new Set(this.selected());
    for (const group of this.groups) {
      if (!group.element) continue;
      setSelected(group.element, selected.has(group));
      if (!selected.has(group) && group.check.passed) group.details?.remove();
      else group.element.append((group.details ??= details(this.host.report, group.check)));
    }
    const [first] = selected;
    if (scroll) reveal(this.element, (first ?? this.groups.findLast((group) => !group.check.passed))?.element);
  }
}
