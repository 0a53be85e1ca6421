// A stage's text, or the lines that a pass changed. Only the lines in view are in the page.

import { h } from "../base/dom";
import { arrows } from "../base/keys";
import { shorten } from "../base/text";
import { largest } from "../base/totalling";
import type { Host, View } from "../kit/feature";
import { type Listing, nextChange, pickOf, SIGNS } from "../report/listing";
import { changedLines, piecesOf, type TextLine } from "./changes";

const LINE_HEIGHT = 19;
const MARGIN = 20;
const SHORTEST_CUT = 8;
const LONGEST_LINE = 2000;
// In order: what is mostly noise, the op, a value's name.
const TOKENS = /( : \(?tensor<[^>]*>| loc\(.*|^#loc.*|  \/\/.*)|((?<= = )"?[\w.]+"?(?=\())|(%[\w#]+)/g;
const STYLES = ["faint", "tok-keyword", "tok-number"];

function highlight(line: string): (HTMLElement | string)[] {
  return line.split(TOKENS).flatMap((piece, index): (HTMLElement | string)[] => {
    if (!piece) return [];
    return [index % 4 ? h("span", { class: STYLES[(index % 4) - 1] }, piece) : piece];
  });
}

function wholeText({ stage }: Listing): TextLine[] {
  const lines: TextLine[] = stage.text.split("\n").map((text, number) => ({ text, number }));
  stage.nodes.forEach(({ text_line }, node) => lines[text_line] && (lines[text_line].node ??= node));
  return lines;
}

/** The unchanged parts of a changed line shrink until all its changes are in view. */
function marked(text: string, other: string): HTMLElement {
  const pieces = piecesOf(text, other).map((piece) => {
    if (piece.isChanged) return h("mark", {}, piece.text);
    return h("span", { class: piece.text.length > SHORTEST_CUT ? "cut" : "" }, ...highlight(piece.text));
  });
  return h("code", { title: shorten(text, LONGEST_LINE) }, ...pieces);
}

export class TextView implements View {
  readonly element: HTMLElement;
  private readonly sheet = h("div", { class: "lines" });
  private lines: TextLine[];
  private selected = new Set<number>();
  private readonly resizes = new ResizeObserver(() => this.draw());

  constructor(
    private readonly host: Host,
    private readonly listing: Listing,
  ) {
    this.lines = listing.before ? changedLines(listing) : wholeText(listing);
    const onkeydown = arrows((step) => this.move(step));
    const attributes = { class: "text scroll", role: "listbox", "aria-label": listing.stage.name, tabindex: 0 };
    this.element = h("div", { ...attributes, onscroll: () => this.draw(), onkeydown }, this.sheet);
    const longest = largest(this.lines.map((line) => line.text.length));
    this.sheet.style.width = `${Math.min(longest, LONGEST_LINE) + (listing.before ? 32 : 10)}ch`;
    const widest = Math.max(0, ...Object.keys(listing.stage.rules ?? {}).map((rule) => rule.length));
    this.sheet.style.setProperty("--rules", `${widest + 3}ch`);
    this.resizes.observe(this.element);
  }

  private row(line: TextLine): HTMLElement {
    const { node, number, change, rule, other, hidden } = line;
    if (hidden) {
      const onclick = () => {
        this.lines = this.lines.flatMap((each) => (each === line ? hidden : each));
        this.draw();
      };
      return h("button", { class: "fold", onclick }, `⋯ ${line.text}`);
    }
    const link = node !== undefined && {
      role: "option",
      "data-node": this.listing.nodes[node].name,
      "aria-selected": this.selected.has(node),
      onclick: () => this.host.pick(pickOf(this.listing, node), this),
    };
    return h(
      "div",
      { class: `line ${link ? "linked" : ""} ${change ?? ""} ${other === undefined ? "" : "edited"}`, ...link },
      h("span", { class: "number" }, String((number ?? 0) + 1)),
      !!this.listing.before && h("span", { class: "rule", title: rule }, change && `${SIGNS[change]} ${rule ?? ""}`),
      other === undefined ? h("code", {}, ...highlight(shorten(line.text, LONGEST_LINE))) : marked(line.text, other),
    );
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / LINE_HEIGHT) - MARGIN);
    const visible = this.lines.slice(first, Math.ceil((scrollTop + clientHeight) / LINE_HEIGHT) + MARGIN);
    this.sheet.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    this.sheet.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.sheet.replaceChildren(...visible.map((line) => this.row(line)));
  }

  /** To the next op, or in a diff, to the next change. */
  private move(step: number): void {
    const [from] = this.selected;
    const node = this.listing.before ? nextChange(this.listing, from, step) : (from ?? -1) + step;
    if (node !== undefined && this.listing.nodes[node]) this.host.pick(pickOf(this.listing, node));
  }

  update(scroll: boolean): void {
    this.selected = new Set(this.listing.selected(this.host.selection));
    const [first] = this.selected;
    const position = scroll && first !== undefined ? this.lines.findIndex(({ node }) => node === first) : -1;
    this.sheet.style.height = `${this.lines.length * LINE_HEIGHT}px`;
    if (position >= 0) {
      const [top, { scrollTop, clientHeight }] = [position * LINE_HEIGHT, this.element];
      if (top < scrollTop || top > scrollTop + clientHeight - 2 * LINE_HEIGHT)
        this.element.scrollTop = top - clientHeight / 2;
    }
    this.draw();
  }

  dispose(): void {
    this.resizes.disconnect();
  }
}
