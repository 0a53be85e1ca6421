// Finds nodes of the current stage by op, name, module, dtype or source text.

import { h, reveal, setSelected } from "../base/dom";
import { keys } from "../base/keys";
import { count } from "../base/text";
import { clamp } from "../base/totalling";
import { stackOf } from "../report/origins";
import { excerpt, place, stageTitle } from "../report/report";
import { find } from "../report/search";
import type { Pick } from "../report/selection";
import type { Shell } from "./shell";

const MOST_LISTED = 50;

export class Search {
  readonly element: HTMLElement;
  private readonly input: HTMLInputElement;
  private readonly list = h("div", { class: "results scroll", role: "listbox", "aria-label": "Matches", tabindex: -1 });
  private picks: Pick[] = [];
  private cursor = 0;

  constructor(private readonly host: Shell) {
    const onkeydown = keys({
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      Enter: () => this.choose(this.cursor),
      Escape: () => {
        if (!this.input.value) this.host.active.focus();
        this.input.value = "";
        this.search();
      },
    });
    this.input = h("input", {
      type: "search",
      placeholder: "Search  /",
      "aria-label": "Search by op, module, dtype or source text",
      title: "Search by op, module, dtype or source text",
      spellcheck: false,
      oninput: () => this.search(),
      onfocus: () => this.search(),
      onblur: () => this.list.replaceChildren(),
      onkeydown,
    });
    this.list.onmousedown = (event) => event.preventDefault(); // keeps the focus in the field
    this.element = h("div", { class: "search" }, this.input, this.list);
  }

  focus(): void {
    this.input.select();
    this.input.focus({ preventScroll: true });
  }

  private search(): void {
    const { report, stage } = this.host;
    const query = this.input.value.trim();
    const found = find(report, stage, query);
    const rows = found.slice(0, MOST_LISTED).map((index) => {
      const node = stage.nodes[index];
      const [frame] = stackOf(report, node);
      const where = frame === undefined ? node.name : `${place(report, frame)}  ${excerpt(report, frame)}`;
      const detail = [node.module, where].filter(Boolean).join("  ");
      return [h("code", {}, node.label), h("span", {}, node.types[0]), h("small", {}, detail)];
    });
    this.picks = found.slice(0, MOST_LISTED).map((node) => ({ kind: "node", stage: stage.name, node }));
    if (found.length > 1) {
      rows.unshift([h("b", {}, `Select all ${count(found.length, "node")} in ${stageTitle(stage)}`)]);
      this.picks.unshift({ kind: "nodes", stage: stage.name, nodes: found, title: `“${query}”` });
    }
    const options = rows.map((row, index) => h("div", { role: "option", onclick: () => this.choose(index) }, ...row));
    this.list.replaceChildren(...options);
    if (query && !found.length) this.list.append(h("p", { class: "hint" }, `Nothing in ${stageTitle(stage)} matches.`));
    this.cursor = 0;
    this.move(0);
  }

  private move(step: number): void {
    if (!this.list.children.length && step) return this.search();
    this.cursor = clamp(this.cursor + step, 0, this.picks.length - 1);
    this.list.querySelectorAll("[role=option]").forEach((row, index) => setSelected(row, index === this.cursor));
    reveal(this.list, this.list.children[this.cursor]);
  }

  private choose(index: number): void {
    if (!this.picks[index]) return;
    this.host.open(this.host.stage.name);
    this.host.pick(this.picks[index]);
    this.list.replaceChildren();
  }
}
