// The left column: the source, or the tree of modules.

import { getOrMake } from "../base/caches";
import { choice, h } from "../base/dom";
import type { Host, View } from "../kit/feature";
import { ViewSlot } from "../kit/slot";
import type { Report } from "../report/report";
import { ModulesView } from "../views/modules";
import { SourceView } from "../views/source";

const VIEWS = { Source: SourceView, Modules: ModulesView };

type Mode = keyof typeof VIEWS;

/** A PyTorch module has neither until it has been exported. */
export function sideModes({ sources, stages }: Report): Mode[] {
  const modes: Mode[] = sources.length ? ["Source"] : [];
  return stages[0].nodes.some((node) => node.module) ? [...modes, "Modules"] : modes;
}

export class Side {
  readonly element = h("section", { class: "column side" });
  private readonly slot: ViewSlot;
  private readonly views = new Map<Mode, View>();

  constructor(
    private readonly host: Host,
    readonly modes: Mode[],
  ) {
    const heading =
      modes.length > 1 ? choice("Left column", modes, modes[0], (mode) => this.open(mode)) : h("h2", {}, modes[0]);
    const body = h("div", { class: "body" });
    this.slot = new ViewSlot(host, body);
    this.element.append(h("div", { class: "heading-row" }, heading), body);
    this.element.classList.toggle("narrow", !modes.includes("Source"));
    this.open(modes[0]);
  }

  get view(): View | undefined {
    return this.slot.view;
  }

  private open(mode: Mode): void {
    this.slot.show(getOrMake(this.views, mode, () => new VIEWS[mode](this.host)));
  }

  /** It takes its splitter with it. */
  dispose(): void {
    for (const view of this.views.values()) view.dispose?.();
    this.element.nextElementSibling?.remove();
    this.element.remove();
  }
}
