// The panel that converts the model, and says what came of it.

import { type Child, h, prose } from "../base/dom";
import { percent, relativeError } from "../base/figures";
import { groupBy, positions } from "../base/lists";
import { count, grouped } from "../base/text";
import { expandable, tile } from "../kit/chips";
import type { Host, View } from "../kit/feature";
import { type ConversionRecord, type KeptRecord, place, textOfLine } from "../report/report";
import { nodesWithOrigins } from "../report/selection";
import { byLine } from "./kept";

export const CONVERT = "convert";

/** What the kernel calls the work. */
const TASK = "Converting";
const MOST_LINES = 30;
const MOST_REASONS = 3;
const ABOUT =
  "Converting runs the examples, and leaves in float32 only what must stay there for every output to be within 1% of the original.";
const USE = 'The result is `x.converted`, where `x` is this exploration. Save it with `x.converted.save("half.onnx")`.';

export class ConversionPanel implements View {
  readonly element = h("div", { class: "conversion scroll", tabindex: -1 });
  private readonly controls = h("section");
  private readonly result = h("div");
  /** Why the kernel refused the last request. */
  private refusal = "";
  private drawn: { controls?: string; result?: ConversionRecord } = {};

  constructor(private readonly host: Host) {
    this.element.append(this.controls, this.result);
  }

  convert(dtype: ConversionRecord["dtype"]): void {
    this.refusal = "";
    this.host.request(CONVERT, { dtype }).catch((error: Error) => {
      this.refusal = error.message;
      this.update();
    });
    this.update();
  }

  showTasks(): void {
    this.update();
  }

  update(): void {
    const { report, tasks } = this.host;
    const task = tasks.find(({ name }) => name === TASK);
    const state = {
      isOffered: !!report.convertible,
      isRunning: !!task && !task.error,
      error: task?.error ?? this.refusal,
    };
    if (JSON.stringify(state) !== this.drawn.controls) this.drawControls(state);
    if (report.conversion !== this.drawn.result)
      this.result.replaceChildren(...(report.conversion ? this.describe(report.conversion) : []));
    this.drawn = { controls: JSON.stringify(state), result: report.conversion };
  }

  private drawControls({ isOffered, isRunning, error }: { isOffered: boolean; isRunning: boolean; error: string }) {
    const button = (dtype: ConversionRecord["dtype"], style: string) => {
      const onclick = () => isRunning || this.convert(dtype);
      return h("button", { class: `action ${style}`, "aria-disabled": isRunning, onclick }, `Convert to ${dtype}`);
    };
    const parts = [
      h("div", { class: "buttons" }, button("float16", "main"), button("bfloat16", "")),
      h("p", { class: "hint" }, isRunning ? "Converting… The bottom line shows the progress, and can cancel." : ABOUT),
      ...(error ? [h("p", { class: "refusal", role: "alert" }, ...prose(error))] : []),
    ];
    this.controls.replaceChildren(...(isOffered ? parts : []));
  }

  private describe(record: ConversionRecord) {
    const { dtype, tolerance, error, errors, share, note, kept, is_result, engine_error } = record;
    const outputs = Object.entries(errors).map(([name, each]) => `${name} ${relativeError(each)}`);
    const rows = expandable(byLine(this.host.report, kept), MOST_LINES, (group) => this.keptLine(group));
    const summary: Child[] = [
      h("h3", {}, record.is_unchanged ? `No node was converted to ${dtype}` : `Converted to ${dtype}`),
      h(
        "div",
        { class: "tiles" },
        tile(relativeError(error), `error, of ${relativeError(tolerance)} allowed`),
        engine_error !== undefined && tile(relativeError(engine_error), "error of the engine"),
        share !== null && tile(percent(share, 1), `of the products' FLOPs in ${dtype}`),
        tile(grouped(kept.length), `${kept.length === 1 ? "op" : "ops"} kept in float32`),
      ),
      outputs.length > 1 && h("p", { class: "hint" }, `By output: ${outputs.join(", ")}.`),
      h("p", { class: "hint" }, ...prose(note)),
      !is_result && this.host.live && h("p", {}, ...prose(USE)),
    ];
    const list = kept.length ? [h("section", {}, h("h3", {}, "Kept in float32"), ...rows)] : [];
    return [h("section", {}, ...summary), ...list];
  }

  private keptLine(group: KeptRecord[]): HTMLElement {
    const { host } = this;
    const { report } = host;
    const [frame] = group[0].stack;
    const found = report.frames[frame];
    const text = found && textOfLine(report, found);
    const select = (kept: KeptRecord[]) => {
      // The converted model has the kept nodes themselves, and the original has the nodes that they came from.
      const names = new Set(kept.map(({ name }) => name));
      const origins = kept.flatMap((each) => each.origins);
      const [first] = report.stages;
      const nodes = report.conversion?.is_result
        ? positions(first.nodes, (node) => names.has(node.name))
        : nodesWithOrigins(first, origins);
      host.pick({ kind: "nodes", stage: first.name, nodes, title: "kept in float32" });
    };
    const alike = [...groupBy(group, ({ op, reason }) => `${op} ${reason}`).values()];
    const reasons = expandable(alike, MOST_REASONS, (same) => {
      const [{ op, reason }] = same;
      const attributes = {
        class: "reason",
        title: same.map(({ name }) => name).join(", "),
        onclick: () => select(same),
      };
      return h("button", attributes, h("b", {}, op, same.length > 1 && ` ×${same.length}`), " ", reason);
    });
    const code = h("code", {}, text || (found ? place(report, frame) : group[0].name));
    const where = [text && place(report, frame), group.length > 1 && count(group.length, "op")].filter(Boolean);
    const heading = h(
      "button",
      { class: "where", onclick: () => select(group) },
      code,
      h("small", {}, where.join(" · ")),
    );
    return h("div", { class: "kept" }, heading, ...reasons);
  }
}
