// The whole explorer. It knows nothing of Jupyter: give it an element, and then reports.

import { breathe, h } from "../base/dom";
import { isTyping, keys } from "../base/keys";
import { Layouter } from "../graph/layout";
import { chipKinds } from "../kit/chips";
import { CHECKS, type Overlay, OVERVIEW, type View } from "../kit/feature";
import { withoutKernel } from "../report/offline";
import { isPass, type Report, type Stage, stageNamed, type Task } from "../report/report";
import { linksOf, type Pick, Selection } from "../report/selection";
import { styles } from "../styles";
import { indexChanges } from "./fate";
import { Features, featureStyles } from "./features";
import { holdFocus, markWhileEngaged } from "./focus";
import { Inspector } from "./inspector";
import { Pane } from "./pane";
import type { PaneState, Shell } from "./shell";
import { Side, sideViews } from "./side";
import { splitter } from "./splitter";
import { Status } from "./status";
import { Tabs } from "./tabs";
import { Toolbar } from "./toolbar";

/** The explorer's least width for two panes beside the source. */
const ROOM_FOR_TWO = 900;

interface Surroundings {
  /** It stands in place of the model's name. */
  heading?: HTMLElement;
  /** Asks the kernel, if there is one. */
  request?<T>(method: string, parameters?: object): Promise<T>;
  /** Is told when the user has changed the selection. */
  picked?(): void;
  /** Is told when `arrangement` has changed. */
  rearranged?(): void;
}

/** What the explorer shows, apart from the selection. */
export interface Arrangement {
  panes: PaneState[];
  /** It is null for no overlay, and undefined until the user has chosen. */
  overlay?: string | null;
}

export class Explorer implements Shell {
  report!: Report;
  selection!: Selection;
  kernel: Shell["kernel"];
  tasks: Task[] = [];
  readonly features = new Features();
  readonly layouter = new Layouter();
  readonly panes: Pane[] = [];
  readonly root: HTMLElement;
  active!: Pane;
  private stageName = "";
  private chosenOverlay?: string | null;
  private isComplete = false;
  private side?: Side;
  private readonly ended = new AbortController();
  private readonly tabs = new Tabs(this);
  private readonly toolbar = new Toolbar(this, this.tabs.panels);
  private readonly inspector = new Inspector(this);
  private readonly status = new Status(this);
  private readonly header = h("header");
  private readonly paneRow = h("div", { class: "panes" });
  private readonly main = h("main", {}, this.paneRow);

  constructor(
    container: HTMLElement,
    private readonly surroundings: Surroundings,
  ) {
    this.kernel = surroundings.request ? "live" : "none";
    const leave = () => container.parentElement?.closest<HTMLElement>("[tabindex]")?.focus();
    const press = keys({
      Escape: () => (this.selection?.pick ? this.pick(null) : leave()),
      "/": () => this.toolbar.search.focus(),
    });
    const onkeydown = (event: KeyboardEvent) => {
      if (event.key === "Escape" || !isTyping(event)) press(event);
    };
    const { header, toolbar, main, inspector, status } = this;
    const parts = [header, toolbar.element, main, splitter(inspector.element), inspector.element, status.element];
    this.root = h("div", { class: "explorer", onkeydown }, ...parts);
    markWhileEngaged(this.root);
    container.attachShadow({ mode: "open" }).append(h("style", {}, styles, featureStyles), this.root);
    holdFocus(this.root, () => this.active?.focus(), this.ended.signal);
  }

  get live(): boolean {
    return this.kernel === "live";
  }

  get stage(): Stage {
    return stageNamed(this.report, this.stageName) ?? this.report.stages[0];
  }

  get overlay(): Overlay | undefined {
    const name = this.chosenOverlay === undefined ? this.features.preferred : this.chosenOverlay;
    return this.features.overlays.find((overlay) => overlay.name === name);
  }

  request<T>(method: string, parameters?: object): Promise<T> {
    if (this.live && this.surroundings.request) return this.surroundings.request(method, parameters);
    return Promise.reject(new Error("This needs a running kernel."));
  }

  /** Takes a later state of the same report, and keeps the user's place. */
  async show(report: Report, isComplete: boolean): Promise<void> {
    await this.layouter.worker;
    const isFirst = !this.report;
    this.take(report, isComplete);
    if (isFirst) {
      await breathe(); // here and below, so that a large model's first picture does not freeze the page
      this.begin();
      await breathe();
    }
    this.refresh();
    if (isFirst) this.scrollWhenLaidOut();
  }

  private take(report: Report, isComplete: boolean): void {
    const earlier = this.selection as Selection | undefined;
    this.report = this.kernel === "gone" ? withoutKernel(report) : report;
    this.isComplete = isComplete;
    // Nodes are picked by position, which means nothing once another build has taken the engine's place.
    const isStale = earlier?.picked && !this.report.stages.includes(earlier.picked.stage);
    this.selection = new Selection(this.report, isStale ? null : (earlier?.pick ?? null));
    // These are kept for each stage. Working them out as it arrives keeps the first selection quick.
    report.stages.forEach(linksOf);
    report.stages.forEach(indexChanges);
    report.stages.filter((stage) => !isPass(stage)).forEach(chipKinds);
    if (isStale) this.surroundings.picked?.();
  }

  private refresh(): void {
    if (this.isComplete) this.features.refresh(this);
    this.refreshSide();
    for (const pane of this.panes) pane.open(pane.tab);
    this.toolbar.refresh();
    this.status.refresh();
    this.tabs.refresh();
    this.update(() => false);
  }

  /** From now on the explorer works as a saved page does, and says why. */
  loseKernel(): void {
    [this.kernel, this.tasks] = ["gone", []];
    if (!this.active) return;
    this.take(this.report, this.isComplete);
    this.refresh();
  }

  private begin(): void {
    const { name, checks, stages } = this.report;
    this.root.classList.toggle("engine-only", stages.length === 1);
    this.header.append(this.surroundings.heading ?? h("h1", { title: name }, name), this.tabs.stages);
    this.refreshSide();
    this.active = this.addPane(checks.some((check) => !check.passed) ? CHECKS : OVERVIEW);
  }

  private refreshSide(): void {
    const views = sideViews(this);
    if (views.size <= (this.side?.makers.size ?? 0)) return;
    this.side?.dispose();
    this.side = new Side(this, views);
    this.main.prepend(this.side.element, splitter(this.side.element));
    if (this.active) this.side.view?.update(true);
  }

  private scrollWhenLaidOut(): void {
    // A notebook may attach the container later, and nothing can scroll until it has a size.
    const firstLayout = new ResizeObserver(() => {
      if (!this.root.clientHeight) return;
      firstLayout.disconnect();
      this.update(() => true);
    });
    firstLayout.observe(this.root);
  }

  private addPane(tab: string): Pane {
    const pane = new Pane(this, tab);
    if (this.panes.length) this.paneRow.append(splitter(this.panes[0].element));
    this.panes.push(pane);
    this.paneRow.append(pane.element);
    return pane;
  }

  get arrangement(): Arrangement {
    return { panes: this.panes.map((pane) => pane.state), overlay: this.chosenOverlay };
  }

  arrange({ panes, overlay }: Arrangement): void {
    if (panes.length < this.panes.length && panes.length) this.unsplit();
    if (panes.length > this.panes.length) this.split(panes[1].tab);
    panes.forEach((state, index) => this.panes[index].restore(state));
    this.activate(this.panes[0]);
    this.showOverlay(overlay);
  }

  viewChanged(): void {
    this.surroundings.rearranged?.();
  }

  showTasks(tasks: Task[]): void {
    this.tasks = this.live ? tasks : [];
    this.status.refresh();
    for (const pane of this.panes) pane.view?.showTasks?.();
  }

  showOverlay(name: string | null | undefined): void {
    this.chosenOverlay = name;
    this.toolbar.refresh();
    this.status.refresh();
    this.update(() => false);
    this.viewChanged();
  }

  pick(pick: Pick | null, from?: View): void {
    this.select(pick, from);
    this.surroundings.picked?.();
  }

  /** Shows a selection that was made outside, in the stage that it names. */
  follow(pick: Pick | null): void {
    if (pick && "stage" in pick) this.showStage(pick.stage);
    this.select(pick);
  }

  private select(pick: Pick | null, from?: View): void {
    this.selection = new Selection(this.report, pick);
    if (pick && "stage" in pick) this.stageName = pick.stage;
    // The overview cannot show a selection, so it gives way to a graph.
    if (pick && this.panes.every((pane) => pane.tab === OVERVIEW)) this.open(this.stage.name);
    this.update((view) => view !== from);
  }

  private update(scrolls: (view: View) => boolean): void {
    this.tabs.update();
    this.inspector.update();
    const shown = [this.side?.view, ...this.panes.map((pane) => pane.view), ...this.features.controls];
    for (const view of shown) view?.update(scrolls(view));
  }

  open(tab: string, pane = this.panes.find((each) => each.tab === tab) ?? this.active): void {
    pane.open(tab);
    this.activate(pane);
    this.viewChanged();
  }

  showStage(name: string): void {
    const panes = [this.active, ...this.panes].filter((pane) => stageNamed(this.report, pane.tab));
    this.open(name, panes.find((pane) => pane.tab === name) ?? panes[0] ?? this.active);
  }

  beside(tab: string): void {
    if (this.panes.some((pane) => pane.tab === tab)) return;
    if (this.panes.length > 1 || !this.side || this.root.clientWidth >= ROOM_FOR_TWO) this.split(tab);
    else this.open(tab);
  }

  activate(pane: Pane): void {
    this.active = pane;
    if (stageNamed(this.report, pane.tab)) this.stageName = pane.tab;
    for (const each of this.panes) each.element.classList.toggle("active", each === pane);
    this.tabs.update();
    if (!this.selection.pick) this.inspector.update();
    for (const controls of this.features.controls) controls.update(false);
  }

  split(tab?: string): void {
    const ready = this.report.stages.filter((stage) => stage.status === "ready").map((stage) => stage.name);
    const other = tab ?? (ready.at(-1) === this.active.tab ? ready[0] : ready.at(-1)) ?? CHECKS;
    this.open(other, this.panes.find((pane) => pane !== this.active) ?? this.addPane(other));
    this.panesChanged();
  }

  unsplit(closed = this.panes[1]): void {
    this.panes[1].element.previousElementSibling?.remove();
    this.panes.splice(this.panes.indexOf(closed), 1);
    closed.dispose();
    this.panes[0].element.removeAttribute("style");
    this.activate(this.panes[0]);
    this.panesChanged();
  }

  private panesChanged(): void {
    this.main.classList.toggle("split", this.panes.length > 1);
    this.toolbar.refresh();
    this.update(() => true);
    this.viewChanged();
  }

  dispose(): void {
    this.ended.abort();
    for (const each of [this.side, ...this.panes, this.layouter]) each?.dispose();
  }
}
