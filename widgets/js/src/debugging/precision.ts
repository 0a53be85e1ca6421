// The error against the float32 twin: along the model, and the ops that add most of it.

import { cached } from "../base/caches";
import { type Child, drag, h, hint, setSelected, svg } from "../base/dom";
import { arrows, keys } from "../base/keys";
import { positions } from "../base/lists";
import { clamp, largest, smallest } from "../base/totalling";
import { action } from "../kit/chips";
import type { Host, Panel, Row, View } from "../kit/feature";
import { stackOf } from "../report/origins";
import {
  excerpt,
  place,
  type PrecisionRecord,
  readyStage,
  type Report,
  type Stage,
  stageNamed,
} from "../report/report";
import { addedText, cssPercent, errorText } from "./numbers";
import { ADDED_ERROR } from "./overlays";
import { lastOp, modulePath, stopsOf } from "./stepping";

const MOST_COLUMNS = 800;
const LOWEST_DECADE = -5;
const MOST_LISTED = 10;
const CAVEAT =
  "The interpreter rounds after every op. The engine may compute a fused op in higher precision, and so be closer to float32 than this.";

/** The inspector's line about one op's error. */
export function errorRow(host: Host): Row[] {
  const { precision } = host.report;
  const stage = precision && stageNamed(host.report, precision.stage);
  const nodes = stage && host.selection.picked ? host.selection.list(stage) : [];
  if (!precision || nodes.length !== 1) return [];
  const [error, added] = [precision.errors[nodes[0]], precision.added[nodes[0]]];
  if (!error) return [];
  return [["error", h("code", {}, errorText(error)), added > 0 && hint(`, adds ${errorText(added)}`)]];
}

const viewOf = cached((precision: PrecisionRecord) => (host: Host) => new PrecisionView(host, precision));

export function precisionPanels(report: Report): Panel[] {
  const { precision } = report;
  if (!precision || !readyStage(report, precision.stage)) return [];
  return [{ name: "precision", figure: errorText(largest(precision.outputs)), view: viewOf(precision) }];
}

class PrecisionView implements View {
  readonly element = h("div", { class: "dbg-panel scroll", tabindex: -1 });
  private readonly stage: Stage;
  private readonly cursor = h("div", { class: "dbg-cursor" });
  private readonly reading = h("p", { class: "dbg-reading" });
  private readonly colour: HTMLElement;
  private readonly plot: HTMLElement;
  private readonly rows = new Map<number, HTMLElement>();
  /** The ops that are plotted. */
  private readonly ops: number[];
  private at = -1;

  constructor(
    private readonly host: Host,
    private readonly precision: PrecisionRecord,
  ) {
    const stage = (this.stage = stageNamed(host.report, precision.stage) as Stage);
    const inexact = stopsOf(stage).filter((node) => precision.errors[node]);
    this.ops = inexact.length ? inexact : stopsOf(stage);
    this.colour = action("Colour the graph", () => {
      const isOn = host.overlay?.name === ADDED_ERROR;
      host.showOverlay(isOn ? null : ADDED_ERROR);
      if (!isOn) host.beside(stage.name);
    });
    this.plot = this.drawPlot();
    const { outputs } = precision;
    const worst = largest(outputs);
    const whose = outputs.length > 1 ? `the worst of ${outputs.length} outputs` : "the output";
    const entry = (style: string, text: string) => h("span", {}, h("i", { class: style }), text);
    const key = h("span", { class: "dbg-key" }, entry("total", "so far"), entry("added", "added"));
    this.element.append(
      h(
        "div",
        { class: "dbg-headline" },
        h("b", { class: worst >= 0.1 ? "failure" : "" }, errorText(worst)),
        h("p", { class: "hint" }, `relative error of ${whose}, against the model's float32 twin`),
        this.colour,
      ),
      h("section", {}, h("h3", {}, "Along the model", key), this.plot, this.drawModules(), this.reading),
      this.drawWorst(),
      h("p", { class: "dbg-caveat" }, CAVEAT),
    );
  }

  private go(at: number): void {
    const node = this.ops[clamp(at, 0, this.ops.length - 1)];
    if (node !== undefined && node !== this.ops[this.at]) this.pick(node);
  }

  private pick(node: number): void {
    this.host.pick({ kind: "node", stage: this.stage.name, node }, this);
  }

  private drawPlot(): HTMLElement {
    const { ops, precision } = this;
    const logs = ops.map((node) => Math.log10(precision.errors[node] ?? 0)).filter(Number.isFinite);
    const top = logs.length ? Math.ceil(largest(logs, LOWEST_DECADE + 1)) : 0;
    const bottom = Math.max(LOWEST_DECADE, Math.floor(Math.min(top, smallest(logs))) - 1);
    const y = (error: number) => (100 * (top - Math.max(bottom, Math.log10(error)))) / (top - bottom);
    const columns = Math.min(MOST_COLUMNS, ops.length);
    const peaks = (figures: (number | null)[]) => {
      const most = new Array<number>(columns).fill(0);
      ops.forEach((node, at) => {
        const column = Math.floor((at * columns) / ops.length);
        most[column] = Math.max(most[column], figures[node] ?? 0);
      });
      return most.map((each) => y(each).toFixed(2));
    };
    const steps = peaks(precision.errors).map((level, column) => `${column ? "V" : "M0,"}${level}H${column + 1}`);
    const bars = peaks(precision.added).map((level, column) => `M${column + 0.2},100V${level}h0.6V100z`);
    const decades = Array.from({ length: top - bottom + 1 }, (_, index) => {
      const label = h("span", {}, errorText(Number(`1e${top - index}`)));
      return h("div", { class: "dbg-decade", style: `top: ${cssPercent(index / (top - bottom))}` }, label);
    });
    const point = (event: PointerEvent) => {
      const box = this.plot.getBoundingClientRect();
      this.go(Math.floor(((event.clientX - box.left) / box.width) * ops.length));
    };
    const onkeydown = keys({
      ArrowLeft: (event) => this.go(this.at - (event.shiftKey ? 20 : 1)),
      ArrowRight: (event) => this.go(this.at + (event.shiftKey ? 20 : 1)),
      Home: () => this.go(0),
      End: () => this.go(Infinity),
    });
    const onpointerdown = (event: PointerEvent) => drag(event, point);
    const range = { "aria-label": "Error along the model", "aria-valuemin": 1, "aria-valuemax": ops.length };
    return h(
      "div",
      { class: "dbg-plot", role: "slider", ...range, tabindex: 0, onkeydown, onpointerdown },
      ...decades,
      svg(
        "svg",
        { viewBox: `0 0 ${columns} 100`, preserveAspectRatio: "none" },
        svg("path", { class: "under", d: columns ? `${steps.join("")}V100H0z` : "" }),
        svg("path", { class: "added", d: bars.join("") }),
        svg("path", { class: "total", d: steps.join("") }),
      ),
      this.cursor,
    );
  }

  /** The outermost modules that tell the ops apart, under the stretch of the plot that each covers. */
  private drawModules(): HTMLElement {
    const paths = this.ops.map((node) => modulePath(this.stage, node));
    const runsAt = (depth: number) => {
      const runs: { name: string; length: number }[] = [];
      for (const name of paths.map((path) => path.slice(0, depth).join("."))) {
        if (runs.at(-1)?.name !== name) runs.push({ name, length: 0 });
        runs[runs.length - 1].length += 1;
      }
      return runs;
    };
    const isTelling = (runs: { length: number }[]) => runs.every(({ length }) => length < 0.8 * paths.length);
    const runs = [1, 2, 3].map(runsAt).find(isTelling) ?? runsAt(1);
    const bands = runs.slice(0, MOST_COLUMNS).map(({ name, length }) => {
      const label = name && h("i", {}, h("bdi", {}, name.replace(/.*\.(?=\D)/, "")));
      return h("span", { style: `width: ${cssPercent(length / paths.length)}`, title: name }, label);
    });
    return h("div", { class: "dbg-bands" }, ...(runs.some(({ name }) => name) ? bands : []));
  }

  private describe(node: number): Child[] {
    const { report } = this.host;
    const { label, module, name } = this.stage.nodes[node];
    const [frame] = stackOf(report, this.stage.nodes[node]);
    const text = frame === undefined ? name : excerpt(report, frame);
    const where = [module, frame !== undefined && place(report, frame)].filter(Boolean).join(" · ");
    return [h("code", {}, h("b", {}, label), " ", text), hint(where)];
  }

  private drawWorst(): HTMLElement {
    const { added } = this.precision;
    const worst = positions(added, Boolean).sort((a, b) => added[b] - added[a]);
    const listed = worst.slice(0, MOST_LISTED);
    for (const node of listed) {
      const style = `--share: ${cssPercent(added[node] / added[worst[0]])}`;
      const amount = h("code", { class: "amount", style }, addedText(added[node]));
      const attributes = { role: "option", onclick: () => this.pick(node) };
      this.rows.set(node, h("li", attributes, amount, h("div", {}, ...this.describe(node))));
    }
    const onkeydown = arrows((step) => {
      const node = listed[listed.indexOf(this.ops[this.at]) + step];
      if (node !== undefined) this.pick(node);
    });
    const listbox = { role: "listbox", "aria-label": "Ops that add most", tabindex: 0, onkeydown };
    const list = listed.length
      ? h("ul", { class: "dbg-worst", ...listbox }, ...this.rows.values())
      : h("p", { class: "hint" }, "No op adds any.");
    return h("section", {}, h("h3", {}, "Ops that add most"), list);
  }

  update(): void {
    const { host, stage, ops, precision } = this;
    const chosen = host.selection.nodes(stage);
    const node = lastOp(stage, host.selection.list(stage));
    this.at = ops.indexOf(node);
    this.cursor.hidden = this.at < 0;
    this.cursor.style.left = cssPercent((this.at + 0.5) / ops.length);
    const error = precision.errors[node] ?? null;
    const figures =
      error === null
        ? "has no one value to compare"
        : `${errorText(error)} so far, adds ${errorText(precision.added[node])}`;
    const reading =
      node < 0 ? ["Click the plot to go to an op."] : [h("b", {}, stage.nodes[node].label), ` ${figures}`];
    this.reading.replaceChildren(...reading);
    this.plot.setAttribute("aria-valuenow", String(Math.max(0, this.at) + 1));
    this.plot.setAttribute("aria-valuetext", this.reading.textContent ?? "");
    this.colour.setAttribute("aria-pressed", String(host.overlay?.name === ADDED_ERROR));
    for (const [each, row] of this.rows) setSelected(row, chosen.has(each));
  }
}
