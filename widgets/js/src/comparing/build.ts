// One of the two builds of a comparison. It is the host of that build's views.

import type { Host, Overlay, View } from "../kit/feature";
import { type Report, type Stage, stageNamed } from "../report/report";
import { type Pick, Selection } from "../report/selection";
import { Features } from "../shell/features";

export class Build implements Host {
  readonly stage: Stage;
  readonly features = new Features();
  readonly tasks = [];
  readonly live = false;
  selection: Selection;
  overlay: Overlay | undefined;

  /** `picked` is told when one of this build's views selects something. */
  constructor(
    readonly report: Report,
    private readonly picked: (build: Build, pick: Pick | null, from?: View) => void,
  ) {
    this.stage = stageNamed(report, "engine") as Stage;
    this.selection = new Selection(report, null);
    this.features.refresh(this);
  }

  pick(pick: Pick | null, from?: View): void {
    this.picked(this, pick, from);
  }

  select(pick: Pick | null): void {
    this.selection = new Selection(this.report, pick);
  }

  selectLayers(nodes: number[]): void {
    this.select(nodes.length ? { kind: "nodes", stage: this.stage.name, nodes } : null);
  }

  get selectedLayers(): number[] {
    return this.selection.list(this.stage);
  }

  showOverlay(name: string | null): void {
    this.overlay = this.features.overlays.find((overlay) => overlay.name === name);
  }

  // A comparison shows only the engines and the source, and has no kernel.
  open(): void {}
  showStage(): void {}
  beside(): void {}
  request<T>(): Promise<T> {
    return Promise.reject(new Error("A comparison has no kernel to ask."));
  }
}
