// A ranked list of bars, whose figures add up to the whole.

import { choice, h, setSelected } from "../base/dom";
import { percent } from "../base/figures";
import { arrows } from "../base/keys";
import { grouped } from "../base/text";
import { largest, sum } from "../base/totalling";
import type { Measure, Tally } from "./measure";

export const UNOWNED = "no known owner";

/** The switch between the measures, and where the figures of the chosen one came from. It starts by showing the first. */
export function measureChooser(measures: Measure[], show: (measure: Measure) => void): HTMLElement[] {
  const names = measures.map(({ name }) => name);
  const about = h("p", { class: "hint" });
  const choose = (name: Measure["name"]) => {
    const measure = measures[names.indexOf(name)];
    about.textContent = about.title = measure.source;
    show(measure);
  };
  choose(names[0]);
  return [choice("Measure", names, names[0], choose), about];
}

export interface Bar {
  label: string;
  detail?: string;
  tally: Tally;
  /** Whether it stands for what has no owner, type or precision. It then comes last, and is never folded away. */
  isUnknown?: boolean;
  choose?(): void;
  isSelected?(): boolean;
}

export class Bars {
  readonly element: HTMLElement;
  private readonly rows = new Map<Bar, HTMLElement>();

  constructor(
    label: string,
    private readonly measure: Measure,
    private readonly bars: Bar[],
    private most: number,
  ) {
    this.element = h("div", { class: "bars", role: "listbox", "aria-label": label });
    this.element.onkeydown = arrows((step) => this.move(step));
    this.draw();
  }

  private draw(): void {
    const { measure, bars } = this;
    const ranked = bars.filter((bar) => !bar.isUnknown).sort((a, b) => b.tally.value - a.tally.value);
    const rest = ranked.splice(ranked.length > this.most + 1 ? this.most : Infinity);
    const unfold = () => {
      const next = this.most;
      this.most += 50;
      this.draw();
      this.focus(this.element.children[next]);
    };
    const tally = {
      value: sum(rest.map((bar) => bar.tally.value)),
      isEstimate: rest.some((bar) => bar.tally.isEstimate),
      isPartial: rest.some((bar) => bar.tally.isPartial),
    };
    const more: Bar[] = rest.length ? [{ label: `${grouped(rest.length)} more…`, tally, choose: unfold }] : [];
    const shown = [...ranked, ...more, ...bars.filter((bar) => bar.isUnknown)];
    const longest = largest(shown.map((bar) => (more.includes(bar) ? 0 : bar.tally.value))) || 1;
    this.rows.clear();
    for (const [index, bar] of shown.entries()) {
      const style = bar.isUnknown ? "unknown" : more.includes(bar) ? "more" : "";
      const title = `${bar.label}  ${bar.detail ?? ""}`.trim();
      const row = h(
        "button",
        { role: "option", class: style, tabindex: index ? -1 : 0, onclick: bar.choose },
        h("span", { class: "title", title }, h("code", {}, bar.label), h("small", {}, bar.detail)),
        h("i", { style: `--share: ${bar.tally.value / longest}` }),
        h("span", { class: "numeric" }, measure.text(bar.tally)),
        h("span", { class: "numeric hint" }, percent(bar.tally.value, measure.total)),
      );
      this.rows.set(bar, row);
    }
    this.element.replaceChildren(...this.rows.values());
    this.update();
  }

  private focus(target: Element | null | undefined): void {
    if (!(target instanceof HTMLElement)) return;
    for (const row of this.rows.values()) row.tabIndex = row === target ? 0 : -1;
    target.focus();
  }

  private move(step: number): void {
    const current = this.element.querySelector(":focus");
    this.focus(step < 0 ? current?.previousElementSibling : current?.nextElementSibling);
  }

  update(): void {
    for (const [bar, row] of this.rows) setSelected(row, !!bar.isSelected?.());
  }
}
