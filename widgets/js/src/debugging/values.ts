// The selected tensor: its statistics, which a saved page has too, and its elements.

import { type Child, choice, h, prose } from "../base/dom";
import { icon } from "../base/icons";
import { areSame } from "../base/lists";
import { count, grouped } from "../base/text";
import type { Host, Panel, Row, View } from "../kit/feature";
import { type Stage, stageTitle, type TensorStatistics } from "../report/report";
import { histogram } from "./histogram";
import { ELEMENT_DIGITS, elementCount, figure, infinities, isWithheld } from "./numbers";
import { redraw } from "./redraw";
import { examplesAdvice, hasExamples, requestSurvey, tensorsOf } from "./sections";
import { type Shown, shownBy } from "./shown";
import { Slice } from "./slice";

export const valuesPanel: Panel = { name: "values", figure: "", view: (host) => new ValuesView(host) };

function typeOf(tensor: TensorStatistics): string {
  return `${tensor.dtype}[${tensor.shape.join(", ")}]`;
}

/** An end of the tensor's range, with the digits that the table of its elements has. */
function bound(host: Host, tensor: TensorStatistics, value: number | null): string {
  if (value === null || !tensor.dtype.includes("float")) return String(value ?? "–");
  return (isRounded(host, tensor) ? "≈" : "") + figure(value, ELEMENT_DIGITS);
}

function isRounded(host: Host, tensor: TensorStatistics): boolean {
  return tensor.saved_as === "rounded" && !host.report.debugger;
}

function tiles(host: Host, tensor: TensorStatistics): HTMLElement {
  const tile = (name: string, text: string, style = "", title?: string) =>
    h("div", { class: style, title }, h("dt", {}, name), h("dd", {}, text));
  const counted = (name: string, elements: number | null, style: string) => {
    if (elements === null) return tile(name, "–", "none");
    const title = `${grouped(elements)} of ${count(elementCount(tensor), "element")}`;
    return tile(name, grouped(elements), elements ? style : "none", title);
  };
  const about = `Of the finite elements${isRounded(host, tensor) ? ". A weight's figures are saved to three digits." : ""}`;
  return h(
    "dl",
    { class: "dbg-tiles" },
    tile("min", bound(host, tensor, tensor.min), "", about),
    tile("max", bound(host, tensor, tensor.max), "", about),
    tile("mean", figure(tensor.mean), "", about),
    counted("NaN", tensor.nan, "bad"),
    counted("inf", infinities(tensor), "bad"),
    counted("zero", tensor.zero, ""),
  );
}

function rangeOf(host: Host, tensor: TensorStatistics): string {
  if (tensor.min === null) return isWithheld(tensor) ? "range not saved" : "";
  const [low, high] = [tensor.min, tensor.max].map((each) => bound(host, tensor, each));
  return low === high ? low : `${low} to ${high}`;
}

/** Why a node of a stage that was run has no statistics. */
function absence(host: Host, stage: Stage, node: number): string {
  return host.report.statistics?.unreached?.[stage.name]?.includes(node)
    ? "The run of the examples did not get this far. The findings say why."
    : "This has no one value. It is inside a loop or a branch, or TensorRT keeps no tensor for it. A loop or a branch shows its own results.";
}

/** The inspector's line about the selection's value. */
export function valueRow(host: Host): Row[] {
  const shown = hasExamples(host) ? shownBy(host) : undefined;
  if (!shown) return [];
  const tensor = tensorsOf(host, shown.stage, shown.node)?.[0];
  if (!tensor && !requestSurvey(host, shown.stage)) return [];
  const onclick = () => host.beside(valuesPanel.name);
  const range = tensor ? rangeOf(host, tensor) : "running…";
  const faults = tensor
    ? [tensor.nan && `${grouped(tensor.nan)} NaN`, infinities(tensor) && `${grouped(infinities(tensor))} inf`]
    : [];
  const isOwn = shown.nodes.length === 1 && shown.stage === (host.selection.picked?.stage ?? host.stage);
  const button = h(
    "button",
    { class: "chip dbg-range", title: "Show the values alongside", onclick },
    range && h("span", {}, range),
    ...faults.map((text) => !!text && h("b", { class: "failure" }, text)),
    !isOwn && h("small", {}, `${shown.stage.nodes[shown.node].label} in ${stageTitle(shown.stage)}`),
  );
  return [["value", button]];
}

class ValuesView implements View {
  readonly element = h("div", { class: "dbg-panel dbg-values scroll", tabindex: -1 });
  private readonly summary = h("div");
  private readonly slice: Slice;
  private readonly elements = h("div");
  private readonly noElements = h(
    "p",
    { class: "hint" },
    "The elements need the running model. A report does not hold them.",
  );
  /** The user's choice among the selection's ops and results. It holds while `pick` is selected. */
  private chosen?: { pick: unknown; stage: unknown; node: number; result: number };
  private drawn: unknown[] = [];

  constructor(private readonly host: Host) {
    this.slice = new Slice(host);
    this.elements.append(this.slice.element, this.noElements);
    this.element.append(this.summary, this.elements);
  }

  private say(text: string): void {
    redraw(this.summary, h("p", { class: "absent" }, ...prose(text)));
    this.elements.hidden = true;
    this.slice.clear();
  }

  private heading({ stage, nodes, fault }: Shown, node: number, result: number, tensors: TensorStatistics[]): Child[] {
    const { host } = this;
    const choose = (node: number, result = 0) => {
      this.chosen = { pick: host.selection.pick, stage, node, result };
      this.update();
    };
    const at = nodes.indexOf(node);
    const turn = (step: number) => () => choose(nodes[(at + step + nodes.length) % nodes.length]);
    const { name, label, module } = stage.nodes[node];
    const results = tensors.map((_, index) => `result ${index}`);
    const other = host.selection.picked?.stage ?? host.stage;
    const where = [name !== label && name, module, stageTitle(stage)].filter(Boolean).join(" · ");
    const previous = icon("previous", "The selection's previous op", turn(-1));
    const next = icon("next", "The selection's next op", turn(1));
    const toFault = (faulty: number) => {
      const text = `Op ${nodes.indexOf(faulty) + 1} of these makes inf or NaN`;
      return h("button", { class: "link failure", onclick: () => choose(faulty) }, text);
    };
    return [
      h(
        "div",
        { class: "dbg-title" },
        h("code", { title: label }, label),
        tensors[result] && h("code", { class: "faint" }, typeOf(tensors[result])),
        results.length > 1 && choice("Result", results, results[result], (each) => choose(node, results.indexOf(each))),
        nodes.length > 1 && h("div", { class: "dbg-pager" }, previous, `${at + 1} of ${grouped(nodes.length)}`, next),
      ),
      h("p", { class: "hint" }, `${where} · interpreted`, other.name === "engine" && ", and not read from the engine"),
      fault !== undefined && fault !== node && toFault(fault),
    ];
  }

  update(): void {
    const { host } = this;
    const { statistics, debugger: live } = host.report;
    const inputs = [host.selection, host.stage, statistics, live, this.chosen];
    if (areSame(inputs, this.drawn)) return;
    this.drawn = inputs;
    if (!hasExamples(host)) return this.say(examplesAdvice(host));
    const shown = shownBy(host);
    if (!shown) {
      const advice = "Select a line or a node to see its value. The keys `.` and `,` step.";
      return this.say(host.selection.pick ? "The selection has no value in this stage." : advice);
    }
    const isChosen = this.chosen?.pick === host.selection.pick && this.chosen.stage === shown.stage;
    const { node, result } = (isChosen && this.chosen) || { node: shown.node, result: 0 };
    const tensors = tensorsOf(host, shown.stage, node);
    if (!tensors && requestSurvey(host, shown.stage)) return this.say(`Running ${stageTitle(shown.stage)}…`);
    const tensor = tensors?.[result];
    if (!tensors) return this.say(`The examples were not run through ${stageTitle(shown.stage)}.`);
    const withheld = "The range was not saved, because it would give away the values of an input or a weight.";
    const { positive, negative, sampled } = tensor?.histogram ?? {};
    const hasBins = tensor && tensor.dtype !== "bool" && !!(positive?.length || negative?.length);
    redraw(
      this.summary,
      ...this.heading(shown, node, result, tensors),
      tensor ? tiles(host, tensor) : h("p", { class: "absent" }, absence(host, shown.stage, node)),
      tensor && isWithheld(tensor) && h("p", { class: "hint dbg-withheld" }, withheld),
      hasBins &&
        h("section", {}, h("h3", {}, "Magnitudes", sampled && h("small", {}, "of a sample")), histogram(tensor)),
    );
    this.elements.hidden = !tensor;
    this.slice.element.hidden = !live;
    this.noElements.hidden = !this.slice.element.hidden;
    if (!tensor || !live) return this.slice.clear();
    const isFloat = tensor.dtype.includes("float");
    this.slice.show(
      { session: live.session, stage: shown.stage.name, node, result, shape: tensor.shape, isFloat },
      tensor.nan + infinities(tensor) > 0,
    );
  }

  dispose(): void {
    this.slice.clear();
  }
}
