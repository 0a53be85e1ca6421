// Pans and zooms a drawing, in a box that scrolls like any other, with a map of the whole in its corner.

import { drag, h, svg, updateChildren } from "../base/dom";
import { clamp } from "../base/totalling";
import type { Point, Size } from "./layout";

const PADDING = 20;
const MAP = { width: 72, height: 120 };
const READABLE = 0.85;

export type Rect = Point & Size;

export class Viewport {
  readonly canvas = svg("svg", { role: "listbox" });
  readonly scroller: HTMLElement;
  readonly map: HTMLElement;
  private readonly sketch = svg("svg", { preserveAspectRatio: "none" });
  private readonly window = h("div", { class: "window" });
  private readonly resizes = new ResizeObserver(() => this.moved());
  private size: Size = { width: 1, height: 1 };
  private zoom = 0;

  /** `shows` is told which part of the drawing is in view, in the drawing's units. */
  constructor(private readonly shows: (view: Rect) => void) {
    const handlers = {
      onscroll: () => this.moved(),
      onwheel: (event: WheelEvent) => this.wheel(event),
      onpointerdown: (event: PointerEvent) => this.pan(event),
    };
    this.scroller = h("div", { class: "canvas scroll", tabindex: 0, ...handlers }, this.canvas);
    const onpointerdown = (start: PointerEvent) => drag(start, (event) => this.goToOnMap(event));
    const attributes = { class: "minimap", "aria-hidden": true, hidden: true, onpointerdown };
    this.map = h("div", attributes, this.sketch, this.window);
    this.resizes.observe(this.scroller);
  }

  private goToOnMap({ clientX, clientY }: PointerEvent): void {
    const { x, y, width, height } = this.sketch.getBoundingClientRect();
    const { scrollWidth, scrollHeight, clientWidth, clientHeight } = this.scroller;
    this.scroller.scrollTo(
      ((clientX - x) / width) * scrollWidth - clientWidth / 2,
      ((clientY - y) / height) * scrollHeight - clientHeight / 2,
    );
  }

  /** The contents go in last, because their text is laid out again at each change of size. */
  show({ width, height }: Size, ...contents: SVGElement[]): void {
    this.size = { width: width + 2 * PADDING, height: height + 2 * PADDING };
    for (const each of [this.canvas, this.sketch]) {
      each.setAttribute("viewBox", `${-PADDING} ${-PADDING} ${this.size.width} ${this.size.height}`);
    }
    const scale = Math.min(MAP.width / this.size.width, MAP.height / this.size.height);
    this.sketch.setAttribute("width", String(Math.max(36, this.size.width * scale)));
    this.sketch.setAttribute("height", String(Math.max(24, this.size.height * scale)));
    updateChildren(this.scroller, [this.canvas]); // a message stands in its place after a layout has failed
    this.resize();
    this.canvas.replaceChildren(...contents);
  }

  /** The first time that there is room, it takes a zoom at which the text can be read. */
  private resize(): void {
    const isFirst = !this.zoom && this.scroller.clientWidth > 0 && this.size.width > 1;
    if (isFirst) this.zoom = this.fitting() >= READABLE ? this.fitting() : Math.max(READABLE, this.fitting(Infinity));
    this.canvas.setAttribute("width", String(this.size.width * (this.zoom || 1)));
    this.canvas.setAttribute("height", String(this.size.height * (this.zoom || 1)));
    if (isFirst) this.scroller.scrollLeft = (this.scroller.scrollWidth - this.scroller.clientWidth) / 2;
  }

  setSketch(shapes: (Rect & { style: string })[]): void {
    const paths = new Map<string, string>();
    for (const { x, y, width, height, style } of shapes) {
      paths.set(style, `${paths.get(style) ?? ""}M${x | 0},${y | 0}h${width | 0}v${height | 0}h${-width | 0}z`);
    }
    const styles = [...paths.keys()].sort();
    this.sketch.replaceChildren(...styles.map((style) => svg("path", { class: style, d: paths.get(style) })));
  }

  /** Brings the map up to date, and tells `shows`. */
  moved(): void {
    if (!this.zoom) this.resize();
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } = this.scroller;
    this.map.hidden = scrollWidth < clientWidth * 1.1 && scrollHeight < clientHeight * 1.1;
    const zoom = this.zoom || 1;
    const [x, y] = [scrollLeft / zoom - PADDING, scrollTop / zoom - PADDING];
    this.shows({ x, y, width: clientWidth / zoom, height: clientHeight / zoom });
    const share = (part: number, whole: number) => `${(100 * part) / whole}%`;
    const [left, top] = [share(scrollLeft, scrollWidth), share(scrollTop, scrollHeight)];
    const [width, height] = [share(clientWidth, scrollWidth), share(clientHeight, scrollHeight)];
    Object.assign(this.window.style, { left, top, width, height });
  }

  private fitting(height = this.scroller.clientHeight): number {
    return Math.min(1, (this.scroller.clientWidth - 2) / this.size.width, (height - 2) / this.size.height);
  }

  /** A box that is higher than the view shows its top. */
  centre(element: Element): void {
    const [view, box] = [this.scroller.getBoundingClientRect(), element.getBoundingClientRect()];
    const above = Math.max(PADDING, (view.height - box.height) / 2);
    this.scroller.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y - view.y - above);
  }

  fit(): void {
    this.setZoom(this.fitting());
  }

  zoomBy(factor: number, at?: Point): void {
    this.setZoom(this.zoom * factor, at);
  }

  /** Keeps what is under the given point of the window, by default the middle of the view, where it is. */
  private setZoom(zoom: number, at?: Point): void {
    const view = this.scroller.getBoundingClientRect();
    const before = this.canvas.getBoundingClientRect();
    const { x, y } = at ?? { x: view.x + view.width / 2, y: view.y + view.height / 2 };
    this.zoom = clamp(zoom, 0.01, 2.5);
    this.resize();
    const after = this.canvas.getBoundingClientRect();
    this.scroller.scrollBy(
      after.x + ((x - before.x) / before.width) * after.width - x,
      after.y + ((y - before.y) / before.height) * after.height - y,
    );
    this.moved();
  }

  private wheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-clamp(event.deltaY, -25, 25) / 120), event);
  }

  private pan(event: PointerEvent): void {
    const { scroller } = this;
    const isOnScrollbar =
      event.target === scroller && (event.offsetX > scroller.clientWidth || event.offsetY > scroller.clientHeight);
    const isOnControl = (event.target as Element).closest("[role=option], [role=button], .stub");
    if (event.button || event.pointerType !== "mouse" || isOnScrollbar || isOnControl) return;
    drag(event, ({ movementX, movementY }) => scroller.scrollBy(-movementX, -movementY));
  }

  dispose(): void {
    this.resizes.disconnect();
  }
}
