// The adapter for anywidget. Only this file and notebook/ know of notebooks.

import { h } from "./base/dom";
import { ComparisonView, type PackedReport } from "./comparing/view";
import { Kernel, type Model } from "./notebook/kernel";
import { announceFocus, followTheme, shareKeys } from "./notebook/manners";
import { Assembler } from "./report/parts";
import { fromTrait, toTrait } from "./report/trait";
import { Explorer } from "./shell/explorer";

/** Gives a view its place in the notebook, until `ended` is aborted. */
function mount(model: Model, el: HTMLElement, ended: AbortSignal) {
  const listen = (event: string, listener: () => void) => {
    model.on(event, listener);
    ended.addEventListener("abort", () => model.off(event, listener));
  };
  const container = h("div", { class: "tripscope" });
  const fallback = `.${model.get("fallback_class")}`;
  el.append(container, h("style", {}, `.jp-OutputArea-child:has(${fallback}), ${fallback} { display: none; }`));
  shareKeys(container, ended);
  followTheme(container, ended);
  const takeHeight = () => container.style.setProperty("--height", `${model.get("height")}px`);
  listen("change:height", takeHeight);
  takeHeight();
  return { container, listen };
}

function renderComparison(model: Model, el: HTMLElement, ended: AbortSignal): void {
  const view = new ComparisonView(mount(model, el, ended).container);
  ended.addEventListener("abort", () => view.dispose());
  void view.show(model.get("_compared") as PackedReport[]);
}

function renderExplorer(model: Model, el: HTMLElement, ended: AbortSignal, kernel: Kernel): void {
  const { container, listen } = mount(model, el, ended);
  const explorer = new Explorer(container, { request: kernel.request.bind(kernel), picked: () => sendSelection() });
  ended.addEventListener("abort", () => explorer.dispose());
  if (kernel.gone.aborted) explorer.loseKernel();
  kernel.gone.addEventListener("abort", () => explorer.loseKernel(), { signal: ended });
  announceFocus(container);
  let isShown = false;
  let agreed = "null"; // the selection that the explorer and the trait last had in common
  const sendSelection = () => {
    const trait = toTrait(explorer.report, explorer.selection.pick);
    if (JSON.stringify(trait) === agreed) return;
    agreed = JSON.stringify(trait);
    kernel.select(trait);
  };
  const takeSelection = () => {
    const trait = model.get("selection");
    const pick = JSON.stringify(trait) !== agreed ? fromTrait(explorer.report, trait) : undefined;
    if (pick === undefined) return;
    agreed = JSON.stringify(trait);
    explorer.follow(pick);
  };
  const takeState = () => {
    if (!isShown) return;
    explorer.showTasks(model.get("_tasks"));
    takeSelection();
  };
  const assembler = new Assembler(
    (name) => model.get(`_${name}`) as DataView<ArrayBuffer>,
    async (report, isComplete) => {
      if (ended.aborted) return;
      await explorer.show(report, isComplete);
      isShown = true;
      takeState();
    },
  );
  const load = () => void assembler.load(model.get("_parts"));
  listen("change:_parts", load);
  for (const name of ["_tasks", "selection"]) listen(`change:${name}`, takeState);
  load();
}

/** It is called once for each widget, whose views then share one watch on the kernel. */
export default function widget() {
  let kernel: Kernel | undefined;
  return {
    initialize({ model }: { model: Model }) {
      kernel = model.get("_compared") ? undefined : new Kernel(model);
      return () => kernel?.dispose();
    },
    render({ model, el }: { model: Model; el: HTMLElement }) {
      const ended = new AbortController();
      if (kernel) renderExplorer(model, el, ended.signal, kernel);
      else renderComparison(model, el, ended.signal);
      return () => ended.abort();
    },
  };
}
