// A column that shows one stage or one panel.

import { type Child, choice, h, hint, setChildren } from "../base/dom";
import { icon } from "../base/icons";
import { groupBy } from "../base/lists";
import { count, grouped } from "../base/text";
import { GraphView } from "../graph/view";
import { chip } from "../kit/chips";
import { CHECKS, OVERVIEW, type Panel, type View } from "../kit/feature";
import { ViewSlot } from "../kit/slot";
import { OverviewView } from "../overview/view";
import { difference, listing } from "../report/listing";
import { type Stage, stageBefore, stageNamed, stageTitle } from "../report/report";
import { ChecksView } from "../views/checks";
import { TextView } from "../views/text";
import type { PaneState, Shell, ShellPane } from "./shell";
import { isIdle } from "./tabs";

type Form = Omit<PaneState, "tab">;

const MOST_KEPT = 8;

function notice(...text: Child[]): View {
  return { element: h("p", { class: "absent" }, ...text), update() {} };
}

export class Pane implements ShellPane {
  readonly element: HTMLElement;
  private form: Form = { isText: false, showsChanges: false };
  private readonly heading = h("div", { class: "heading-row" });
  private readonly notes = h("div", { class: "notes" });
  private readonly body = h("div", { class: "body", role: "tabpanel" });
  /** Views that were shown, so that they keep their place, each with what it was made from. */
  private readonly kept = new Map<string, { view: View; subject: unknown }>();
  private readonly slot: ViewSlot;
  private subject: unknown;

  constructor(
    private readonly host: Shell,
    public tab: string,
  ) {
    const activate = () => host.active !== this && host.activate(this);
    const handlers = { onpointerdown: activate, onfocusin: activate };
    this.element = h("section", { class: "column pane", ...handlers }, this.heading, this.notes, this.body);
    this.slot = new ViewSlot(host, this.body);
  }

  get view(): View | undefined {
    return this.slot.view;
  }

  get state(): PaneState {
    return { tab: this.tab, ...this.form };
  }

  restore({ tab, ...form }: PaneState): void {
    [this.form, this.subject] = [form, undefined];
    this.open(tab);
  }

  private changeForm(change: Partial<Form>): void {
    Object.assign(this.form, change);
    this.showView();
    this.host.viewChanged();
  }

  private get stage(): Stage | undefined {
    return stageNamed(this.host.report, this.tab);
  }

  private get panel(): Panel | undefined {
    return this.host.features.panels.find(({ name }) => name === this.tab);
  }

  focus(): void {
    (this.body.querySelector<HTMLElement>("[tabindex]") ?? this.host.root).focus({ preventScroll: true });
  }

  /** A tab that is open already is drawn again only if the report has changed what it is made from. */
  open(tab: string): void {
    this.tab = tab;
    const subject = this.stage ?? this.panel?.view ?? tab;
    if (subject === this.subject) return;
    this.subject = subject;
    this.element.dataset.tab = tab;
    this.element.classList.toggle("panel", !this.stage);
    this.body.setAttribute("aria-label", tab);
    setChildren(this.heading, ...this.controls());
    this.showView();
  }

  private get isDiff(): boolean {
    const { stage } = this;
    return this.form.showsChanges && !!stage?.changes && !isIdle(stage);
  }

  private showView(): void {
    const key = this.stage ? `${this.tab} ${this.form.isText} ${this.isDiff}` : this.tab;
    const earlier = this.kept.get(key);
    const view = earlier && earlier.subject === this.subject ? earlier.view : this.makeView();
    if (earlier?.view !== view) earlier?.view.dispose?.();
    this.kept.delete(key);
    this.kept.set(key, { view, subject: this.subject });
    for (const [oldest, each] of [...this.kept].slice(0, -MOST_KEPT)) {
      each.view.dispose?.();
      this.kept.delete(oldest);
    }
    setChildren(this.notes, ...this.remarks());
    this.slot.show(view);
  }

  private makeView(): View {
    const { host, stage } = this;
    if (this.tab === OVERVIEW) return new OverviewView(host);
    if (this.tab === CHECKS) return new ChecksView(host);
    if (!stage) return this.panel?.view(host) ?? notice("There is nothing here.");
    if (stage.status === "loading") return notice("Loading…");
    if (stage.status !== "ready") {
      const cause = h("button", { class: "link", onclick: () => host.open(OVERVIEW) }, "Show the cause.");
      return notice(stage.summary, " ", ["failed", "skipped"].includes(stage.status) && cause);
    }
    if (!stage.nodes.length) return notice("There are no ops.");
    const shown = this.isDiff ? difference(stageBefore(host.report, stage), stage) : listing(stage);
    return this.form.isText ? new TextView(host, shown) : new GraphView(host, shown, host.layouter);
  }

  private controls(): Child[] {
    const { stage } = this;
    const close = icon("close", "Close this pane", () => this.host.unsplit(this));
    close.classList.add("close");
    const about = stage?.status === "ready" ? stage.summary : "";
    const title = [h("h2", {}, stage ? stageTitle(stage) : this.tab), h("p", { title: about }, about)];
    if (stage?.status !== "ready") return [...title, close];
    const { isText, showsChanges } = this.form;
    const onclick = () => {
      this.changeForm({ showsChanges: !this.form.showsChanges });
      changes.ariaPressed = String(this.form.showsChanges);
    };
    const changes = h("button", { "aria-pressed": showsChanges, title: "What this pass changed", onclick }, "Diff");
    const setMode = (mode: string) => this.changeForm({ isText: mode === "Text" });
    return [
      ...title,
      !!stage.changes && !isIdle(stage) && h("div", { class: "switch" }, changes),
      choice("Form", ["Graph", "Text"], isText ? "Text" : "Graph", setMode),
      close,
    ];
  }

  /** A pass's rules, each of which selects what it touched, and TensorRT's warnings. */
  private remarks(): Child[] {
    const { stage, host } = this;
    if (stage?.status !== "ready") return [];
    if (stage.warnings?.length) {
      const listed = stage.warnings.map((warning) => h("p", {}, warning));
      return [h("details", {}, h("summary", {}, `${count(listed.length, "warning")} from TensorRT`), ...listed)];
    }
    if (!stage.changes) return [];
    if (isIdle(stage)) return [hint("This pass changed nothing.")];
    const { removed, added, retyped } = stage.changes;
    const [gone, made] = [removed, [...added, ...retyped]].map((changes) => groupBy(changes, ([, rule]) => rule));
    const rules = Object.entries(stage.rules ?? {}).map(([rule, times]) => {
      const nodes = (gone.get(rule) ?? made.get(rule) ?? []).map(([node]) => node);
      const name = (gone.has(rule) ? stageBefore(host.report, stage) : stage).name;
      const button = chip(rule, `×${grouped(times)}`, () =>
        host.pick({ kind: "nodes", stage: name, nodes, title: rule }),
      );
      return Object.assign(button, { title: "Select what this rule touched", disabled: !nodes.length });
    });
    return [h("span", { class: "tally" }, `−${removed.length} +${added.length} ~${retyped.length}`), ...rules];
  }

  dispose(): void {
    for (const { view } of this.kept.values()) view.dispose?.();
    this.element.remove();
  }
}
