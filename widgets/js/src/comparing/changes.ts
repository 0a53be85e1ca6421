// The list of what changed between two builds, the regressions first.

import { h, reveal, setSelected } from "../base/dom";
import { duration } from "../base/figures";
import { arrows } from "../base/keys";
import { groupBy } from "../base/lists";
import { grouped } from "../base/text";
import { expandable } from "../kit/chips";
import type { View } from "../kit/feature";
import type { ChangeRecord } from "../report/report";

const TITLES = { worse: "Regressions", better: "Improvements", other: "Other changes" };
const MOST_AT_FIRST = 100;

export class ChangesView implements View {
  readonly element: HTMLElement;
  private readonly rows = new Map<ChangeRecord, HTMLElement>();

  constructor(
    private readonly changes: ChangeRecord[],
    private readonly selectedGroups: () => Set<number>,
    private readonly choose: (change: ChangeRecord) => void,
  ) {
    const sections = [...groupBy(changes, ({ direction }) => direction)].flatMap(([direction, listed]) => [
      h("h3", { role: "presentation" }, TITLES[direction], h("span", { class: "faint" }, grouped(listed.length))),
      ...expandable(listed, MOST_AT_FIRST, (change) => this.row(change)),
    ]);
    const onkeydown = arrows((step) => this.move(step));
    this.element = h(
      "div",
      { class: "changes scroll", role: "listbox", "aria-label": "Changes", tabindex: 0, onkeydown },
      ...sections,
      !changes.length && h("p", { class: "absent" }, "The two engines have the same layers, in the same precision."),
    );
  }

  private row(change: ChangeRecord): HTMLElement {
    const { direction, where, what, labels, groups, delta_ms: delta } = change;
    const row = h(
      "div",
      { class: "change", role: "option", onclick: () => this.choose(change) },
      h(
        "div",
        { class: "head" },
        h("code", { title: where }, where || labels[0]),
        groups.length > 1 && h("span", { class: "faint" }, `×${groups.length}`),
        !!delta && h("b", { class: direction }, (delta > 0 ? "+" : "−") + duration(Math.abs(delta))),
      ),
      !!what && h("p", { class: delta ? "" : direction }, what),
      h("p", { class: "faint", title: labels.join("\n") }, labels[0] === labels[1] ? labels[0] : labels.join(" → ")),
    );
    this.rows.set(change, row);
    return row;
  }

  private selected(): ChangeRecord[] {
    const groups = this.selectedGroups();
    return this.changes.filter((change) => change.groups.some((group) => groups.has(group)));
  }

  private move(step: number): void {
    const next = this.changes[this.changes.indexOf(this.selected()[0]) + step];
    if (next) this.choose(next);
  }

  update(scroll: boolean): void {
    const selected = this.selected();
    const chosen = new Set(selected);
    for (const [change, row] of this.rows) setSelected(row, chosen.has(change));
    if (scroll) reveal(this.element, this.rows.get(selected[0]));
  }
}
