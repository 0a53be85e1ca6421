// Two engines side by side, under one selection. It knows nothing of Jupyter.

import { type Child, choice, h } from "../base/dom";
import { duration } from "../base/figures";
import { keys } from "../base/keys";
import { groupBy } from "../base/lists";
import { count } from "../base/text";
import { sum } from "../base/totalling";
import { Layouter } from "../graph/layout";
import { GraphView } from "../graph/view";
import { chip, expandable } from "../kit/chips";
import type { View } from "../kit/feature";
import { PRECISION } from "../overview/precision";
import { listing } from "../report/listing";
import { Assembler } from "../report/parts";
import type { ChangeRecord, ComparisonRecord, Report } from "../report/report";
import type { Pick } from "../report/selection";
import { featureStyles } from "../shell/features";
import { holdFocus, markWhileEngaged } from "../shell/focus";
import { Side } from "../shell/side";
import { splitter } from "../shell/splitter";
import { styles } from "../styles";
import { SourceView } from "../views/source";
import { Build } from "./build";
import { ChangesView } from "./changes";
import ownStyles from "./comparing.css";
import { figures, LETTERS } from "./figures";

/** A report's packed parts, by name. Those of the first report include the comparison. */
export type PackedReport = Record<string, BufferSource>;

type Compared = Report & { comparison: ComparisonRecord };

const MOST_CHIPS = 8;
const NO_OVERLAY = "plain";

async function assembled(parts: PackedReport): Promise<Report> {
  let whole!: Report;
  const assembler = new Assembler(
    (name) => parts[name],
    (report) => (whole = report),
  );
  await assembler.load(Object.fromEntries(Object.keys(parts).map((name) => [name, 1])));
  return whole;
}

export class ComparisonView {
  readonly root = h("div", { class: "explorer comparison" });
  private readonly layouter = new Layouter();
  private readonly ended = new AbortController();
  private readonly details = LETTERS.map(() => h("div", { class: "layers scroll" }));
  private comparison!: ComparisonRecord;
  private builds: Build[] = [];
  private graphs: View[] = [];
  private left?: Side;
  /** For each build, the group of each of its layers. */
  private groupOfLayer: Map<number, number>[] = [];
  private selectedGroups = new Set<number>();

  constructor(container: HTMLElement) {
    markWhileEngaged(this.root);
    this.root.addEventListener("keydown", keys({ Escape: () => this.selectGroups([]) }));
    container.attachShadow({ mode: "open" }).append(h("style", {}, styles, featureStyles, ownStyles), this.root);
    holdFocus(this.root, () => this.root.focus(), this.ended.signal);
  }

  async show(packed: PackedReport[]): Promise<void> {
    const [reports] = await Promise.all([Promise.all(packed.map(assembled)), this.layouter.worker]);
    if (this.ended.signal.aborted) return;
    const { groups, verdict, notes, error } = (this.comparison = (reports[0] as Compared).comparison);
    this.builds = reports.map((report) => new Build(report, (build, pick, from) => this.picked(build, pick, from)));
    this.groupOfLayer = (["a", "b"] as const).map(
      (side) => new Map(groups.flatMap((group, index) => group[side].map((layer) => [layer, index]))),
    );
    this.graphs = this.builds.map((build) => new GraphView(build, listing(build.stage), this.layouter));
    this.left = this.leftColumn();
    const left = this.left.element;
    const said = h("p", { title: notes.join("\n") }, !!verdict && h("b", {}, `${verdict} `), notes.join(" "));
    this.root.append(
      h("div", { class: "summary" }, figures(this.builds, error)),
      h("div", { class: "heading-row" }, said, this.overlayChoice()),
      h("main", {}, left, splitter(left), h("div", { class: "panes" }, this.column(0), this.column(1))),
    );
    this.update();
  }

  private leftColumn(): Side {
    const quoted = this.builds.findLast(({ report }) => report.sources.length);
    const choose = (change: ChangeRecord) => this.selectGroups(change.groups);
    const views = new Map<string, () => View>();
    views.set("Changes", () => new ChangesView(this.comparison.changes, () => this.selectedGroups, choose));
    if (quoted) views.set("Source", () => new SourceView(quoted));
    return new Side(quoted ?? this.builds[0], views);
  }

  /** It offers the overlays that both builds have and that describe an engine, and starts with the best of them. */
  private overlayChoice(): Child {
    const [first, second] = this.builds.map(({ features }) => features.overlays.map(({ name }) => name));
    const names = ["time", PRECISION].filter((name) => first.includes(name) && second.includes(name));
    const showOverlay = (name: string) => this.builds.forEach((build) => build.showOverlay(name));
    showOverlay(names[0]);
    if (!names.length) return undefined;
    return choice("Overlay", [...names, NO_OVERLAY], names[0], (name) => {
      showOverlay(name);
      this.update(() => false);
    });
  }

  private column(side: number): HTMLElement {
    const { summary } = this.builds[side].stage;
    const letter = h("b", { class: "letter" }, LETTERS[side]);
    return h(
      "section",
      { class: "column pane", "aria-label": `Engine ${LETTERS[side]}` },
      h("div", { class: "heading-row" }, letter, h("p", { title: summary }, summary)),
      h("div", { class: "body" }, this.graphs[side].element),
      this.details[side],
    );
  }

  /** The other build gets the layers that do the same work. */
  private picked(build: Build, pick: Pick | null, from?: View): void {
    const side = this.builds.indexOf(build);
    build.select(pick);
    this.selectedGroups = new Set(build.selectedLayers.flatMap((layer) => this.groupOfLayer[side].get(layer) ?? []));
    this.builds[1 - side].selectLayers(this.layersOfSelectedGroups(1 - side));
    this.update((view) => view !== from);
  }

  private selectGroups(groups: number[]): void {
    this.selectedGroups = new Set(groups);
    this.builds.forEach((build, side) => build.selectLayers(this.layersOfSelectedGroups(side)));
    this.update();
  }

  private layersOfSelectedGroups(side: number): number[] {
    const groups = [...this.selectedGroups].map((group) => this.comparison.groups[group]);
    return groups.flatMap((group) => (side ? group.b : group.a)).sort((first, second) => first - second);
  }

  private update(scrolls: (view: View) => boolean = () => true): void {
    for (const view of [...this.graphs, this.left?.view]) view?.update(scrolls(view));
    this.builds.forEach((build, side) => this.details[side].replaceChildren(...this.selectedLayers(build)));
  }

  private selectedLayers(build: Build): Node[] {
    const [{ stage, report }, layers] = [build, build.selectedLayers];
    if (!layers.length) {
      const hasPick = this.builds.some(({ selection }) => selection.pick);
      const text = hasPick ? "No layer here does that work." : "Select a change, a layer or a line.";
      return [h("p", { class: "hint" }, text)];
    }
    const times = report.timing?.layers?.ms;
    const timeOf = (nodes: number[]) => times && duration(sum(nodes.map((node) => times[node])));
    const alike = groupBy(layers, (layer) => `${stage.nodes[layer].label} ${stage.nodes[layer].precision}`);
    const chips = expandable([...alike.values()], MOST_CHIPS, (nodes) => {
      const { label, precision } = stage.nodes[nodes[0]];
      const detail = [nodes.length > 1 && `×${nodes.length}`, precision, timeOf(nodes)].filter(Boolean).join(" ");
      return chip(label, detail, () => build.pick({ kind: "nodes", stage: stage.name, nodes }));
    });
    return [h("h3", {}, [count(layers.length, "layer"), timeOf(layers)].filter(Boolean).join(", ")), ...chips];
  }

  dispose(): void {
    this.ended.abort();
    for (const each of [...this.graphs, this.left, this.layouter]) each?.dispose?.();
  }
}
