// Long lists of rows that differ in height, drawn a block at a time as they come near the view.

import { h } from "../base/dom";

const BLOCK = 25;
const DRAWN_AT_ONCE = 200;

export class LazyRows {
  private readonly pending = new Map<Element, { section: number; first: number; end: number; draw(): void }>();
  private readonly observer: IntersectionObserver;
  private budget = DRAWN_AT_ONCE;

  /** `drawn` is called after a block has been drawn late. */
  constructor(
    scroller: HTMLElement,
    private readonly rowHeight: number,
    drawn: () => void,
  ) {
    const onChange = (entries: IntersectionObserverEntry[]) => {
      const near = entries.filter((entry) => entry.isIntersecting);
      for (const { target } of near) this.pending.get(target)?.draw();
      if (near.length) drawn();
    };
    this.observer = new IntersectionObserver(onChange, { root: scroller, rootMargin: "300px" });
  }

  /** Starts afresh, with a row or a placeholder for each item. */
  list<T>(items: T[], row: (item: T, index: number) => Node): Node[] {
    this.clear();
    return this.rows(0, items.length, (first, end) => items.slice(first, end).map((item, at) => row(item, first + at)));
  }

  /** The rows from `first` up to `end`, or placeholders for them. Each `section` numbers its rows apart. */
  rows(first: number, end: number, draw: (first: number, end: number) => Node[], section = 0): Node[] {
    const nodes: Node[] = [];
    for (let start = first; start < end; start += BLOCK) {
      const stop = Math.min(end, start + BLOCK);
      this.budget -= stop - start;
      if (this.budget >= 0) {
        nodes.push(...draw(start, stop));
        continue;
      }
      const placeholder = h("div", { style: `height: ${(stop - start) * this.rowHeight}px` });
      const replace = () => {
        this.observer.unobserve(placeholder);
        this.pending.delete(placeholder);
        placeholder.replaceWith(...draw(start, stop));
      };
      this.pending.set(placeholder, { section, first: start, end: stop, draw: replace });
      this.observer.observe(placeholder);
      nodes.push(placeholder);
    }
    return nodes;
  }

  /** Draws a row now, unless it has been. */
  ensure(row: number, section = 0): void {
    [...this.pending.values()].find((each) => each.section === section && each.first <= row && row < each.end)?.draw();
  }

  clear(): void {
    this.observer.disconnect();
    this.pending.clear();
    this.budget = DRAWN_AT_ONCE;
  }
}
