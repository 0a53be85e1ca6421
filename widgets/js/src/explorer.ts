// The whole explorer. It knows nothing of Jupyter: give it an element and a report.

import { ChecksView } from "./checks";
import { count, h } from "./dom";
import { Layouter } from "./graph/layout";
import { GraphView } from "./graph/view";
import { inspector } from "./inspector";
import { place, type Report, type Stage } from "./report";
import type { Host, View } from "./feature";
import { type Pick, Selection } from "./selection";
import { SourceView } from "./source";
import styles from "./style.css";
import { CHECKS, Tabs } from "./tabs";
import { TextView } from "./text";

type Mode = "graph" | "text";

function notice(text: string): View {
  return { element: h("p", { class: "absent" }, text), update() {} };
}

function summary(stage: Stage): string {
  const rules = Object.entries(stage.rules ?? {}).map(([rule, times]) => `${rule} ×${times}`);
  const changes =
    stage.name.includes(":") && stage.rules ? (rules.length ? `Applied ${rules.join(", ")}.` : "Nothing changed.") : "";
  const warnings = stage.warnings?.length
    ? `${count(stage.warnings.length, "warning")}: ${stage.warnings.join(" ")}`
    : "";
  return [stage.summary, changes, warnings].join(" ").trim();
}

export class Explorer implements Host {
  report!: Report;
  selection!: Selection;
  private tab = "trace";
  private mode: Mode = "graph";
  private tabs!: Tabs;
  private source!: SourceView;
  private view!: View;
  private readonly views = new Map<string, View>();
  private readonly layouter = new Layouter();
  private readonly header = h("header");
  private readonly banner = h("div", { class: "banner", role: "alert" });
  private readonly toolbar = h("div", { class: "toolbar" });
  private readonly pane = h("div", { class: "pane", role: "tabpanel" });
  private readonly body = h("main");
  private readonly inspector = h("footer", { class: "inspector", "aria-live": "polite" });

  /** `heading` stands in place of the function's name. */
  constructor(
    container: HTMLElement,
    report: Report,
    private readonly heading?: HTMLElement,
  ) {
    const onkeydown = (event: KeyboardEvent) => event.key === "Escape" && this.pick(null);
    const root = h("div", { class: "explorer", onkeydown }, this.header, this.banner, this.body, this.inspector);
    container.attachShadow({ mode: "open" }).append(h("style", {}, styles), root);
    if (report.checks.some((check) => !check.passed)) this.tab = CHECKS;
    this.show(report);
    // A notebook may attach the container later, and nothing can scroll until it has a size.
    const firstLayout = new ResizeObserver(() => {
      if (!root.clientHeight) return;
      firstLayout.disconnect();
      this.source.update(true);
      this.view.update(true);
    });
    firstLayout.observe(root);
  }

  /** Takes a later report of the same lowering, in which a stage may have come or failed, and keeps the user's place. */
  show(report: Report): void {
    const earlier = this.report as Report | undefined;
    const stages = report.stages.map((stage, index) => {
      if (earlier?.stages[index].status === "ready") return earlier.stages[index];
      for (const mode of ["graph", "text"]) this.views.delete(`${stage.name} ${mode}`);
      return stage;
    });
    this.report = { ...report, stages };
    this.selection = new Selection(this.report, earlier ? this.selection.pick : null);
    this.tabs = new Tabs(this, (name) => this.open(name));
    this.header.replaceChildren(this.heading ?? h("h1", { title: report.name }, report.name), this.tabs.element);

    const isNew = earlier?.frames.length !== report.frames.length;
    if (isNew) {
      this.source = new SourceView(this);
      this.body.replaceChildren(this.source.element, h("div", { class: "stage" }, this.toolbar, this.pane));
    }
    const { error } = report;
    const where = error?.stack.length ? place(report, error.stack[0]) : "Error";
    this.banner.replaceChildren(...(error ? [h("b", {}, `✗ ${where}`), h("span", {}, error.message)] : []));
    this.source.update(isNew || !!error);
    this.open(this.tab);
    this.inspect();
  }

  pick(pick: Pick | null, reveal = false): void {
    this.selection = new Selection(this.report, pick);
    this.source.update(pick?.kind !== "line");
    this.view.update(reveal || pick?.kind === "line");
    this.tabs.update(this.tab);
    this.inspect();
  }

  private inspect(): void {
    const openNode = (stage: Stage, node: number) => {
      this.open(stage.name);
      this.pick({ kind: "node", stage: stage.name, node }, true);
    };
    this.inspector.replaceChildren(...inspector(this, openNode));
  }

  private makeView(stage: Stage | undefined): View {
    if (!stage) return new ChecksView(this);
    if (stage.status !== "ready") return notice(stage.summary);
    if (!stage.nodes.length) return notice("There are no ops.");
    return this.mode === "text" ? new TextView(this, stage) : new GraphView(this, stage, this.layouter);
  }

  private open(tab: string): void {
    this.tab = tab;
    const stage = this.report.stages.find((each) => each.name === tab);
    const key = stage ? `${tab} ${this.mode}` : tab;
    const view = this.views.get(key) ?? this.makeView(stage);
    this.views.set(key, view);
    const isReady = stage?.status === "ready";
    const text = stage
      ? isReady
        ? summary(stage)
        : ""
      : "The dtype constraints of each call, as they were evaluated.";
    this.toolbar.replaceChildren(h("p", { title: text }, text), isReady ? this.modeSwitch() : "");
    this.tabs.update(tab);
    if (view === this.view) return view.update(false);
    this.view = view;
    this.pane.replaceChildren(view.element);
    view.update(true);
  }

  private modeSwitch(): HTMLElement {
    const button = (mode: Mode, label: string) => {
      const onclick = () => {
        this.mode = mode;
        this.open(this.tab);
        this.toolbar.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
      };
      return h("button", { "aria-pressed": mode === this.mode, onclick }, label);
    };
    return h("div", { class: "switch" }, button("graph", "Graph"), button("text", "Text"));
  }

  dispose(): void {
    for (const view of this.views.values()) view.dispose?.();
    this.layouter.dispose();
  }
}
