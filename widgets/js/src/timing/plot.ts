// Axes, and a drawing that follows the width of its pane.

import { type Child, h, svg } from "../base/dom";

const MARGIN = { top: 14, right: 20, bottom: 34 };
const CHARACTER = 6;

interface Axis {
  title?: string;
  from: number;
  to: number;
  isLog?: boolean;
  /** Some values to mark, given how many there is room for. By default they are round. */
  ticks?(most: number): number[];
  /** `step` is the distance between the first two ticks. */
  format(value: number, step: number): string;
}

export interface Scales {
  x(value: number): number;
  y(value: number): number;
}

/** The smallest round step that crosses `span` in `most` steps. */
export function roundStep(span: number, most: number): number {
  const unit = 10 ** Math.floor(Math.log10(span / most));
  return unit * ([1, 2, 5].find((factor) => factor * unit * most >= span) ?? 10);
}

function ticksOf({ from, to, isLog, ticks }: Axis, most: number): number[] {
  if (ticks) return ticks(most);
  const [low, high] = isLog ? [Math.log10(from), Math.log10(to)] : [from, to];
  const step = isLog ? Math.ceil((high - low) / most) : roundStep(high - low, most);
  const first = Math.ceil(low / step - 1e-9);
  const values = Array.from({ length: most + 2 }, (_, index) => (first + index) * step);
  return values.filter((value) => value <= high + step * 1e-9).map((value) => (isLog ? 10 ** value : value));
}

function scale({ from, to, isLog }: Axis, start: number, end: number): (value: number) => number {
  const warp = isLog ? Math.log : (value: number) => value;
  return (value) => start + ((end - start) * (warp(value) - warp(from))) / (warp(to) - warp(from) || 1);
}

export class Plot {
  readonly element: HTMLElement;
  private readonly observer = new ResizeObserver(() => this.draw());
  private width = 0;

  constructor(
    label: string,
    private readonly height: number,
    private readonly axes: { x: Axis; y: Axis },
    private readonly marks: (scales: Scales) => Child[],
  ) {
    this.element = h("div", { class: "plot", role: "img", "aria-label": label, style: `height: ${height}px` });
    this.observer.observe(this.element);
  }

  private draw(): void {
    const [width, height, axes] = [this.element.clientWidth, this.height, this.axes];
    if (!width || width === this.width) return;
    this.width = width;
    const rows = ticksOf(axes.y, Math.floor(height / 40));
    const label = (axis: Axis, ticks: number[], value: number) => axis.format(value, ticks[1] - ticks[0] || value);
    const left = 12 + CHARACTER * Math.max(3, ...rows.map((value) => label(axes.y, rows, value).length));
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const [x, y] = [scale(axes.x, left, right), scale(axes.y, bottom, MARGIN.top)];
    const columns = ticksOf(axes.x, Math.max(1, Math.floor((right - left) / 64)));
    const drawing = svg(
      "svg",
      { width, height },
      ...rows.flatMap((value) => [
        svg("path", { class: "gridline", d: `M${left} ${Math.round(y(value)) + 0.5}H${right}` }),
        svg("text", { x: left - 6, y: y(value) + 3.5, "text-anchor": "end" }, label(axes.y, rows, value)),
      ]),
      ...columns.flatMap((value) => [
        svg("path", { class: "axis", d: `M${Math.round(x(value)) + 0.5} ${bottom}v4` }),
        svg("text", { x: x(value), y: bottom + 15, "text-anchor": "middle" }, label(axes.x, columns, value)),
      ]),
      svg("text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, axes.x.title),
      ...this.marks({ x, y }),
      svg("path", { class: "axis", d: `M${left} ${bottom + 0.5}H${right}` }),
    );
    this.element.replaceChildren(drawing);
  }

  dispose(): void {
    this.observer.disconnect();
  }
}
