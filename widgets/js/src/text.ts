// A stage's text. Only the lines in view are in the page.

import { arrows, h } from "./dom";
import type { Stage } from "./report";
import type { Host, View } from "./feature";

const LINE_HEIGHT = 19;
const MARGIN = 20;
// In order: what is mostly noise, the op, a value's name.
const TOKENS = /( : \(?tensor<[^>]*>| loc\(.*|^#loc.*|  \/\/.*)|((?<= = )"?[\w.]+"?(?=\())|(%[\w#]+)/g;
const STYLES = ["faint", "tok-keyword", "tok-number"];

function highlight(line: string): (HTMLElement | string)[] {
  return line.split(TOKENS).flatMap((piece, index): (HTMLElement | string)[] => {
    if (!piece) return [];
    return [index % 4 ? h("span", { class: STYLES[(index % 4) - 1] }, piece) : piece];
  });
}

export class TextView implements View {
  readonly element: HTMLElement;
  private readonly sheet = h("div", { class: "lines" });
  private readonly lines: string[];
  private readonly nodeAt = new Map<number, number>();
  private readonly resizes = new ResizeObserver(() => this.draw());

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
  ) {
    this.lines = stage.text.split("\n");
    for (const [index, node] of stage.nodes.entries()) {
      if (!this.nodeAt.has(node.text_line)) this.nodeAt.set(node.text_line, index);
    }
    const handlers = { onscroll: () => this.draw(), onkeydown: arrows((step) => this.move(step)) };
    this.element = h(
      "div",
      { class: "text scroll", role: "listbox", "aria-label": stage.name, tabindex: 0, ...handlers },
      this.sheet,
    );
    this.sheet.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    this.sheet.style.width = `${this.lines.reduce((most, line) => Math.max(most, line.length), 0) + 10}ch`;
    this.resizes.observe(this.element);
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - MARGIN);
    const visible = this.lines.slice(first, Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT) + MARGIN);
    const selected = this.host.selection.nodes(this.stage);
    this.sheet.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.sheet.replaceChildren(
      ...visible.map((line, offset) => {
        const node = this.nodeAt.get(first + offset);
        const link = node !== undefined && {
          class: "line linked",
          role: "option",
          "data-node": this.stage.nodes[node].name,
          "aria-selected": selected.has(node),
          onclick: () => this.host.pick({ kind: "node", stage: this.stage.name, node }),
        };
        const number = h("span", { class: "number" }, String(first + offset + 1));
        return h("div", link || { class: "line" }, number, h("code", {}, ...highlight(line)));
      }),
    );
  }

  private move(step: number): void {
    const node = (this.host.selection.ranked(this.stage)[0] ?? -1) + step;
    if (!this.stage.nodes[node]) return;
    this.host.pick({ kind: "node", stage: this.stage.name, node });
    this.update(true);
  }

  update(scroll: boolean): void {
    const node = this.stage.nodes[this.host.selection.ranked(this.stage)[0]];
    if (scroll && node) {
      const top = node.text_line * LINE_HEIGHT;
      const { scrollTop, clientHeight } = this.element;
      if (top < scrollTop || top > scrollTop + clientHeight - 2 * LINE_HEIGHT)
        this.element.scrollTop = top - clientHeight / 2;
    }
    this.draw();
  }

  dispose(): void {
    this.resizes.disconnect();
  }
}
