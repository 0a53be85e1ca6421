// A 2-D slice of a tensor: a heat map of all of it, and a table of a window that can be moved. It needs a kernel.

import { type Child, drag, h } from "../base/dom";
import { keys } from "../base/keys";
import { grouped } from "../base/text";
import { clamp } from "../base/totalling";
import type { Host } from "../kit/feature";
import { cssPercent, ELEMENT_DIGITS, figure } from "./numbers";
import { redraw } from "./redraw";

type Cell = number | "NaN" | "inf" | "-inf";
type Pair = [number, number];

/** As slices.py describes it. */
interface Plane {
  shape: Pair;
  index: number[];
  cell: Pair;
  map: Cell[][];
  corner: Pair;
  table: string[][];
}

interface Source {
  session: number;
  stage: string;
  node: number;
  result: number;
  shape: number[];
  isFloat: boolean;
}

/** The same in both themes, and in debugging.css. A value's magnitude is its opacity. */
const COLOURS = { positive: [58, 130, 235], negative: [232, 134, 42], inf: [226, 32, 48], NaN: [196, 48, 214] };

export class Slice {
  readonly element: HTMLElement;
  private readonly dims = h("div", { class: "dbg-dims" });
  private readonly canvas = h("canvas");
  private readonly window = h("div", { class: "dbg-window" });
  private readonly map: HTMLElement;
  private readonly key = h("p", { class: "dbg-key" });
  private readonly table = h("div", { class: "dbg-table" });
  private readonly picture = h("div", { class: "dbg-picture" });
  private readonly notice = h("small", { role: "status" });
  private source?: Source;
  private plane?: Plane;
  private axes: Pair = [0, 1];
  private index: number[] = [];
  private corner: Pair = [0, 0];
  /** Whether the next request is to go to the most extreme element. */
  private seeks = false;
  private turn = 0;
  private isAsking = false;

  constructor(private readonly host: Host) {
    const move = (down: number, right: number) => (event: KeyboardEvent) => {
      const far = event.shiftKey ? 8 : 1;
      this.moveTo(this.corner[0] + down * far, this.corner[1] + right * far);
    };
    const onkeydown = keys({
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      Home: () => this.moveTo(0, 0),
      End: () => this.moveTo(Infinity, Infinity),
    });
    const onpointerdown = (start: PointerEvent) => drag(start, (event) => this.point(event));
    const label = "Heat map. The arrow keys move the table's window.";
    const attributes = { class: "dbg-map", role: "application", "aria-label": label, tabindex: 0 };
    this.map = h("div", { ...attributes, onkeydown, onpointerdown }, this.canvas, this.window);
    this.picture.append(h("div", {}, this.map, this.key), this.table);
    this.picture.hidden = true;
    const title = "Go to the first NaN, or else the largest magnitude";
    const seek = h("button", { class: "link", title, onclick: () => this.ask(true) }, "Find the extreme");
    this.element = h("section", {}, h("h3", {}, "Elements", this.notice, seek), this.dims, this.picture);
  }

  /** A tensor of the same shape as the last keeps the same place, unless it has an inf or a NaN to go to. */
  show(source: Source, hasFault: boolean): void {
    if (JSON.stringify(source) === JSON.stringify(this.source)) return;
    const { shape } = source;
    if (String(shape) !== String(this.source?.shape) || !this.source) {
      const long = [...shape.keys()].filter((axis) => shape[axis] > 1);
      this.axes = (long.length > 1 ? long : [...shape.keys()]).slice(-2) as Pair;
      if (long.length === 1 && !this.axes.includes(long[0])) this.axes = [long[0], shape.length - 1];
      if (shape.length < 2) this.axes = [0, 1];
      [this.index, this.corner] = [shape.map(() => 0), [0, 0]];
    }
    this.source = source;
    this.picture.setAttribute("aria-busy", "true");
    this.drawDims();
    void this.ask(hasFault);
  }

  private drawDims(): void {
    const shape = this.source?.shape ?? [];
    const chooser = (name: string, which: 0 | 1) => {
      const options = shape.map((length, axis) => h("option", {}, `dim ${axis} (${grouped(length)})`));
      const onchange = () => {
        if (select.selectedIndex === this.axes[1 - which]) this.axes[1 - which] = this.axes[which];
        [this.axes[which], this.corner] = [select.selectedIndex, [0, 0]];
        this.drawDims();
        void this.ask();
      };
      const select = h("select", { "aria-label": name, onchange }, ...options);
      select.selectedIndex = this.axes[which];
      return h("label", {}, name.toLowerCase(), select);
    };
    const fixed = shape.map((length, axis): Child => {
      if (this.axes.includes(axis) || length < 2) return undefined;
      const oninput = () => {
        if (!input.value) return; // it is on its way to another number
        this.index[axis] = clamp(Math.trunc(input.valueAsNumber) || 0, 0, length - 1);
        if (input.valueAsNumber !== this.index[axis]) input.valueAsNumber = this.index[axis];
        void this.ask();
      };
      const onchange = () => (input.valueAsNumber = this.index[axis]);
      const range = { type: "number", min: 0, max: length - 1, value: this.index[axis] };
      const input = h("input", { ...range, "aria-label": `Index in dim ${axis}`, oninput, onchange });
      return h("label", {}, `dim ${axis} at`, input, `of ${grouped(length)}`);
    });
    redraw(this.dims, ...(shape.length > 1 ? [chooser("Rows", 0), chooser("Columns", 1), ...fixed] : []));
  }

  private point(event: PointerEvent): void {
    if (!this.plane) return;
    const [{ shape, table }, box] = [this.plane, this.map.getBoundingClientRect()];
    const row = (event.clientY - box.top) / box.height;
    const column = (event.clientX - box.left) / box.width;
    this.moveTo(Math.round(row * shape[0] - table.length / 2), Math.round(column * shape[1] - table[0].length / 2));
  }

  private moveTo(row: number, column: number): void {
    if (!this.plane) return;
    const { shape, table } = this.plane;
    this.corner = [clamp(row, 0, shape[0] - table.length), clamp(column, 0, shape[1] - table[0].length)];
    this.placeWindow(this.plane);
    void this.ask();
  }

  /** One request is out at a time, and only the answer to the latest wish is drawn. */
  private async ask(seeks = false): Promise<void> {
    this.seeks = seeks;
    this.turn += 1;
    if (this.isAsking) return;
    this.isAsking = true;
    for (let answered = 0; this.source && answered !== this.turn;) {
      const [turn, { stage, node, result }, [rows, columns]] = [this.turn, this.source, this.axes];
      const slow = setTimeout(() => (this.notice.textContent = "Recomputing the value…"), 90);
      try {
        const corner = this.seeks ? null : this.corner;
        const parameters = { stage, node, result, rows, columns, index: this.index, corner };
        const plane = await this.host.request<Plane | null>("slice", parameters);
        if (!plane) continue;
        if (turn === this.turn) this.draw(plane);
      } catch (error) {
        [this.notice.textContent, this.picture.hidden] = [(error as Error).message, true];
      } finally {
        clearTimeout(slow);
      }
      answered = turn;
    }
    this.isAsking = false;
  }

  private placeWindow({ shape, table }: Plane): void {
    const [top, left] = [this.corner[0] / shape[0], this.corner[1] / shape[1]].map(cssPercent);
    const [height, width] = [table.length / shape[0], table[0].length / shape[1]].map(cssPercent);
    Object.assign(this.window.style, { top, left, height, width });
    this.window.hidden = table.length === shape[0] && table[0].length === shape[1];
  }

  private draw(plane: Plane): void {
    const { map, cell, corner, table } = plane;
    this.picture.removeAttribute("aria-busy");
    this.picture.hidden = !map.length;
    this.notice.textContent = map.length ? "" : "It has no elements.";
    this.plane = map.length ? plane : undefined;
    if (!map.length) return;
    [this.corner, this.index] = [corner, plane.index];
    if (this.seeks) this.drawDims();
    const cells = map.flat();
    const finite = cells.filter((each) => typeof each === "number");
    const magnitudes = new Float64Array(finite.filter(Boolean).map(Math.abs)).sort();
    // Linear up to the lower quartile and logarithmic beyond, so that an outlier or a mask leaves the rest visible.
    const [knee, largest] = [magnitudes[magnitudes.length >> 2] ?? 1, magnitudes.at(-1) ?? 0];
    const opacity = (value: number) => Math.asinh(Math.abs(value) / knee) / Math.asinh((largest || 1) / knee);
    const pixels = cells.flatMap((each) =>
      typeof each === "number"
        ? [...COLOURS[each < 0 ? "negative" : "positive"], 255 * opacity(each)]
        : [...COLOURS[each === "NaN" ? each : "inf"], 255],
    );
    [this.canvas.height, this.canvas.width] = [map.length, map[0].length];
    this.canvas.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(pixels), map[0].length), 0, 0);
    this.map.style.height = `${clamp(16 * map.length, 20, 128)}px`;
    this.map.style.maxWidth = `${48 * map[0].length}px`;
    this.placeWindow(plane);

    const isSigned = finite.some((each) => each < 0);
    const swatch = (name: string) => [h("i", { class: name }), name];
    redraw(
      this.key,
      h(
        "span",
        { title: "The scale is logarithmic, except near 0" },
        isSigned ? figure(-largest, 3) : "0",
        h("i", { class: isSigned ? "scale signed" : "scale" }),
        figure(largest, 3),
      ),
      cells.some((each) => each === "inf" || each === "-inf") && h("span", {}, ...swatch("inf")),
      cells.includes("NaN") && h("span", {}, ...swatch("NaN")),
      cell[0] * cell[1] > 1 && h("span", {}, `each cell is the extreme of ${cell[0]} × ${cell[1]}`),
    );
    const number = (at: number, scope: string) => h("th", { scope }, String(at));
    const entry = (exact: string) => {
      const text =
        this.source?.isFloat && Number.isFinite(Number(exact)) ? figure(Number(exact), ELEMENT_DIGITS) : exact;
      return h("td", { class: /inf|NaN/.exec(text)?.[0] ?? (text === "0" ? "faint" : "") }, text);
    };
    const head = h("tr", {}, h("td"), ...table[0].map((_, at) => number(corner[1] + at, "col")));
    const rows = table.map((row, at) => h("tr", {}, number(corner[0] + at, "row"), ...row.map(entry)));
    this.table.replaceChildren(h("table", { "aria-label": "Elements" }, head, ...rows));
  }

  /** Stops asking. */
  clear(): void {
    this.source = undefined;
  }
}
