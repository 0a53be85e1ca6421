// The calls that were checked. One row stands for an expression that runs many times with the same outcome.

import { h, reveal, setSelected } from "../base/dom";
import { arrows } from "../base/keys";
import { groupBy } from "../base/lists";
import type { Host, View } from "../kit/feature";
import { LazyRows } from "../kit/lazy";
import { type CheckRecord, place, type Report } from "../report/report";
import { details, mark } from "./verdicts";

const ROW_HEIGHT = 24;
const MOST_OPEN = 6;

interface Group {
  check: CheckRecord;
  calls: number[];
  element?: HTMLElement;
  details?: HTMLElement;
}

function seen(report: Report, index: number): Record<string, string> {
  const { values, clauses } = report.verdicts[index];
  return Object.assign({}, values, ...clauses.map((each) => seen(report, each)));
}

export class ChecksView implements View {
  readonly element: HTMLElement;
  private readonly groups: Group[];
  private readonly lazy: LazyRows;

  constructor(private readonly host: Host) {
    const { report } = host;
    const alike = groupBy(report.checks, ({ call, requirements, guarantees }) =>
      [report.calls[call].name, report.calls[call].stack[0], requirements, guarantees].join(),
    );
    this.groups = [...alike.values()].map((checks) => ({ check: checks[0], calls: checks.map(({ call }) => call) }));
    const attributes = { class: "checks scroll", role: "listbox", "aria-label": "Checks", tabindex: 0 };
    this.element = h("div", { ...attributes, onkeydown: arrows((step) => this.move(step)) });
    this.lazy = new LazyRows(this.element, ROW_HEIGHT, () => this.update(false));
    this.element.append(...this.lazy.list(this.groups, (group) => (group.element = this.row(group))));
  }

  private row({ check, calls }: Group): HTMLElement {
    const { report } = this.host;
    const { name, stack } = report.calls[check.call];
    const values = h("span", { class: "values" }, Object.values(seen(report, check.requirements)).join(", "));
    const times = calls.length > 1 && `×${calls.length} · `;
    const where = h("span", { class: "place" }, times, stack.length > 0 && place(report, stack[0]));
    const heading = h("div", { class: "heading" }, mark(check.passed), h("code", {}, name), values, where);
    const onclick = () => this.host.pick({ kind: "calls", calls }, this);
    return h("div", { class: "check", role: "option", onclick }, heading);
  }

  private selected(): Group[] {
    return this.groups.filter((group) => group.calls.some((call) => this.host.selection.calls.has(call)));
  }

  private move(step: number): void {
    const group = this.groups[this.groups.indexOf(this.selected()[0]) + step];
    if (group) this.host.pick({ kind: "calls", calls: group.calls });
  }

  update(scroll: boolean): void {
    const selected = this.selected();
    const [marked, open] = [new Set(selected), new Set(selected.slice(0, MOST_OPEN))];
    const target = selected[0] ?? this.groups.findLast((group) => !group.check.passed);
    if (scroll && target) this.lazy.ensure(this.groups.indexOf(target));
    for (const group of this.groups) {
      if (!group.element) continue;
      setSelected(group.element, marked.has(group));
      if (!open.has(group) && group.check.passed) group.details?.remove();
      else group.element.append((group.details ??= details(this.host.report, group.check)));
    }
    if (scroll) reveal(this.element, target?.element);
  }

  dispose(): void {
    this.lazy.clear();
  }
}
