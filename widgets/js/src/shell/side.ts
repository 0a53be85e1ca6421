// The left column, with a switch between its views, such as the source and the tree of modules.

import { getOrMake } from "../base/caches";
import { choice, h } from "../base/dom";
import type { Host, View } from "../kit/feature";
import { ViewSlot } from "../kit/slot";
import { ModulesView } from "../views/modules";
import { SourceView } from "../views/source";

/** A PyTorch module has neither until it has been exported. */
export function sideViews(host: Host): Map<string, () => View> {
  const { sources, stages } = host.report;
  const views = new Map<string, () => View>();
  if (sources.length) views.set("Source", () => new SourceView(host));
  if (stages[0].nodes.some((node) => node.module)) views.set("Modules", () => new ModulesView(host));
  return views;
}

export class Side {
  readonly element = h("section", { class: "column side" });
  private readonly slot: ViewSlot;
  private readonly views = new Map<string, View>();

  constructor(
    host: Host,
    readonly makers: Map<string, () => View>,
  ) {
    const modes = [...makers.keys()];
    const heading =
      modes.length > 1 ? choice("Left column", modes, modes[0], (mode) => this.open(mode)) : h("h2", {}, modes[0]);
    const body = h("div", { class: "body" });
    this.slot = new ViewSlot(host, body);
    this.element.append(h("div", { class: "heading-row" }, heading), body);
    this.element.classList.toggle("narrow", modes[0] === "Modules");
    this.open(modes[0]);
  }

  get view(): View | undefined {
    return this.slot.view;
  }

  private open(mode: string): void {
    this.slot.show(getOrMake(this.views, mode, this.makers.get(mode) as () => View));
  }

  /** It takes its splitter with it. */
  dispose(): void {
    for (const view of this.views.values()) view.dispose?.();
    this.element.nextElementSibling?.remove();
    this.element.remove();
  }
}
