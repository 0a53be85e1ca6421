// The row under the pipeline.

import { h, updateChildren } from "../base/dom";
import { icon } from "../base/icons";
import { areSame } from "../base/lists";
import { Search } from "./search";
import type { Shell } from "./shell";

export class Toolbar {
  readonly element: HTMLElement;
  readonly search: Search;
  private readonly controls = h("div", { class: "feature-controls" });
  private readonly overlays: HTMLSelectElement;
  private readonly split: HTMLElement;

  constructor(
    private readonly host: Shell,
    panelTabs: HTMLElement,
  ) {
    this.search = new Search(host);
    const onchange = () => host.showOverlay(this.overlays.value || null);
    this.overlays = h("select", { "aria-label": "Overlay", title: "Colour the source and the graphs", onchange });
    this.split = icon("split", "Two stages side by side", () =>
      host.panes.length > 1 ? host.unsplit() : host.split(),
    );
    const enlarge = icon("enlarge", "Full screen", () =>
      document.fullscreenElement ? document.exitFullscreen() : host.root.requestFullscreen(),
    );
    const tools = h("div", { class: "tools" }, this.overlays, this.search.element, this.split, enlarge);
    this.element = h("div", { class: "toolbar" }, panelTabs, this.controls, tools);
  }

  refresh(): void {
    const { features, overlay, panes } = this.host;
    const controls = features.controls.map((view) => view.element);
    updateChildren(this.controls, controls);
    const names = ["", ...features.overlays.map(({ name }) => name)];
    const listed = [...this.overlays.options].map(({ value }) => value);
    if (!areSame(names, listed)) {
      this.overlays.replaceChildren(...names.map((value) => h("option", { value }, value || "No overlay")));
    }
    this.overlays.value = overlay?.name ?? "";
    this.overlays.hidden = names.length === 1;
    this.split.setAttribute("aria-pressed", String(panes.length > 1));
  }
}
