// Each layer's speed against its arithmetic intensity.

import { h, setSelected, svg } from "../base/dom";
import { amount, duration, percent } from "../base/figures";
import { arrows } from "../base/keys";
import { count } from "../base/text";
import { largest, smallest, sum } from "../base/totalling";
import type { Host, View } from "../kit/feature";
import { shortDtype, type Timing } from "../report/report";
import type { Measure, Owners } from "./measure";
import { Plot, type Scales } from "./plot";

const MOST_POINTS = 1000;
const COLOURS = 5;

interface Point {
  node: number;
  ms: number;
  /** FLOPs for each byte, and for each second. */
  intensity: number;
  speed: number;
}

/** The slowest layers that have a time, FLOPs and bytes, by intensity. */
export function pointsOf(timing: Timing | undefined): Point[] {
  const points = (timing?.layers?.work ?? []).flatMap(([flops, bytes], node) => {
    const ms = timing?.layers?.ms[node];
    return ms && flops && bytes ? [{ node, ms, intensity: flops / bytes, speed: (1000 * flops) / ms }] : [];
  });
  const slowest = points.filter(({ speed, intensity }) => isFinite(speed * intensity)).sort((a, b) => b.ms - a.ms);
  return slowest.slice(0, MOST_POINTS).sort((a, b) => a.intensity - b.intensity);
}

/** From a power of ten, so that there is a tick, to a little past the largest value. */
function span(values: number[]): { from: number; to: number; isLog: true } {
  const from = 10 ** Math.floor(Math.log10(smallest(values) / 1.2));
  return { from, to: Math.max(10 * from, 2.5 * largest(values)), isLog: true };
}

export class Roofline implements View {
  readonly element: HTMLElement;
  private readonly plot: Plot;
  private readonly dots = new Map<Point, SVGElement>();
  private readonly precisions: string[];
  /** The GPU's peak if the driver gave it, and else the most that any layer reached. */
  private readonly bandwidth: { bytesPerSecond: number; isPeak: boolean };
  private readonly fastest: number;
  private readonly axes;

  constructor(
    private readonly host: Host,
    private readonly owners: Owners,
    private readonly points: Point[],
    time: Measure,
  ) {
    const peak = owners.report.timing?.machine?.bytes_per_second;
    this.precisions = [...new Set(points.map((point) => this.precision(point)))].sort();
    this.bandwidth = { bytesPerSecond: peak || largest(points.map((p) => p.speed / p.intensity)), isPeak: !!peak };
    this.fastest = largest(points.map((point) => point.speed));
    const short = (value: number, unit: string) => amount(value, unit).replace(".0", "");
    const format = (value: number) =>
      value < 1 ? String(Number(value.toPrecision(1))) : short(value, "").replace(" ", "");
    const ridge = this.fastest / this.bandwidth.bytesPerSecond;
    const intensities = [ridge / 10, ridge, ...points.map((point) => point.intensity)];
    this.axes = {
      x: { title: "FLOPs for each byte moved", ...span(intensities), format },
      y: { ...span(points.map((point) => point.speed)), format: (value: number) => short(value, "FLOP/s") },
    };
    this.plot = new Plot("Roofline. The arrow keys select its layers.", 280, this.axes, (scales) => this.marks(scales));
    const { element } = this.plot;
    Object.assign(element, { role: "listbox", tabIndex: 0, onkeydown: arrows(this.move, "ArrowLeft", "ArrowRight") });
    const keys = this.precisions.map((name, index) =>
      h("span", { class: `key series-${index % COLOURS}` }, h("i"), name),
    );
    const share = percent(sum(points.map((point) => point.ms)), time.total);
    const caption =
      `${count(points.length, "layer")} with ${share} of the time; a dot's area is its time. Near the slope, memory ` +
      "limits a layer. Dashed lines are the best that any layer reached, not the GPU's limits.";
    const heading = h("h3", {}, "Roofline", h("span", { class: "keys" }, ...keys));
    this.element = h("section", { class: "wide" }, heading, element, h("p", { class: "caption" }, caption));
  }

  private precision({ node }: Point): string {
    return shortDtype(this.owners.layers[node].precision ?? "unknown");
  }

  private roofs({ x, y }: Scales): SVGElement[] {
    const { axes, fastest } = this;
    const { bytesPerSecond, isPeak } = this.bandwidth;
    const ridge = fastest / bytesPerSecond;
    const foot = Math.max(axes.x.from, axes.y.from / bytesPerSecond);
    const flat = `best reached, ${amount(fastest, "FLOP/s")}`;
    const [[x1, y1], [x2, y2]] = [foot, ridge].map((intensity) => [x(intensity), y(intensity * bytesPerSecond)]);
    const transform = `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
    const slope = `${isPeak ? "the GPU's memory" : "best reached"}, ${amount(bytesPerSecond, "B/s")}`;
    return [
      svg("path", { class: "roof reached", d: `M${x2} ${y2}H${x(axes.x.to)}` }),
      svg("text", { class: "note", x: x(axes.x.to), y: y2 - 12, "text-anchor": "end" }, flat),
      svg("path", { class: `roof ${isPeak ? "" : "reached"}`, d: `M${x1} ${y1}L${x2} ${y2}` }),
      svg("text", { class: "note", transform, y: -9, "text-anchor": "middle" }, slope),
    ];
  }

  private marks(scales: Scales): SVGElement[] {
    const slowest = largest(this.points.map((point) => point.ms));
    this.dots.clear();
    for (const point of [...this.points].sort((a, b) => b.ms - a.ms)) {
      const { node, ms, intensity, speed } = point;
      const { name } = this.owners.layers[node];
      const title = `${name}\n${duration(ms)}, ${amount(speed, "FLOP/s")}, ${amount(speed / intensity, "B/s")}`;
      const place = { cx: scales.x(intensity), cy: scales.y(speed), r: Math.max(2.5, 9 * Math.sqrt(ms / slowest)) };
      const style = `dot series-${this.precisions.indexOf(this.precision(point)) % COLOURS}`;
      const dot = { id: `roofline-${node}`, role: "option", class: style, onclick: () => this.choose(point) };
      this.dots.set(point, svg("circle", { ...dot, ...place }, svg("title", {}, title)));
    }
    this.update();
    return [...this.roofs(scales), ...this.dots.values()];
  }

  private choose(point: Point | undefined): void {
    if (point) this.host.pick({ kind: "node", stage: this.owners.engine.name, node: point.node });
  }

  private current(): number {
    const selected = this.host.selection.nodes(this.owners.engine);
    return this.points.findIndex(({ node }) => selected.has(node));
  }

  private readonly move = (step: number) => this.choose(this.points[Math.max(0, this.current() + step)]);

  update(): void {
    const selected = this.host.selection.nodes(this.owners.engine);
    for (const [{ node }, dot] of this.dots) setSelected(dot, selected.has(node));
    this.plot.element.setAttribute("aria-activedescendant", this.dots.get(this.points[this.current()])?.id ?? "");
  }

  dispose(): void {
    this.plot.dispose();
  }
}
