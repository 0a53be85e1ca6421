// The breakpoints: their list, their dots in the source and the graph, and the ops at which they stop.

import { h } from "../base/dom";
import { icon } from "../base/icons";
import { keys } from "../base/keys";
import { action } from "../kit/chips";
import type { Host } from "../kit/feature";
import { type Line, placeOfLine, type Stage, stageNamed, stageTitle, textOfLine } from "../report/report";
import { Selection } from "../report/selection";
import { redraw } from "./redraw";
import { endsOfRuns } from "./stepping";
import { endsOfLine, faultsOf } from "./stops";

/** A node has its name too, since its position means nothing once another build has taken the engine's place. */
type Breakpoint = ({ kind: "line" } & Line) | { kind: "node"; stage: string; node: number; name: string };

export class Breakpoints {
  readonly element: HTMLElement;
  stopsAtFaults = true;
  private readonly set = new Map<string, Breakpoint>();
  private readonly marks = h("style");
  private readonly menu = h("div", { class: "dbg-menu", role: "group", "aria-label": "Breakpoint list", tabindex: -1 });
  private readonly opener: HTMLElement;

  constructor(
    private readonly host: Host,
    private readonly runBack: () => void,
  ) {
    const onclick = () => this.show(this.menu.hidden);
    this.opener = h("button", { class: "dbg-breaks", "aria-label": "Breakpoints", title: "Breakpoints", onclick });
    const close = () => {
      this.opener.focus();
      this.show(false);
    };
    const onkeydown = (event: KeyboardEvent) => this.menu.hidden || keys({ Escape: close })(event);
    // A redraw takes the focus away for a moment, so look only once it has settled.
    const onfocusout = () => setTimeout(() => this.element.matches(":focus-within") || this.show(false));
    this.element = h("div", { class: "dbg-anchor", onkeydown, onfocusout }, this.opener, this.menu, this.marks);
    this.show(false);
  }

  private show(isOpen: boolean): void {
    this.menu.hidden = !isOpen;
    this.opener.setAttribute("aria-expanded", String(isOpen));
    this.draw();
  }

  /** The breakpoint that the selection stands for. */
  private selected(): Breakpoint | undefined {
    const { pick, picked, line } = this.host.selection;
    if (pick?.kind === "node" && picked)
      return { kind: "node", stage: pick.stage, node: pick.node, name: picked.stage.nodes[pick.node].name };
    return line && { kind: "line", source: line.source, line: line.line };
  }

  /** The breakpoints, without those whose nodes are gone. */
  private get standing(): Breakpoint[] {
    return [...this.set.values()].filter(
      (each) => each.kind === "line" || stageNamed(this.host.report, each.stage)?.nodes[each.node]?.name === each.name,
    );
  }

  toggle(breakpoint = this.selected()): void {
    if (!breakpoint) return;
    const key = JSON.stringify(breakpoint);
    if (!this.set.delete(key)) this.set.set(key, breakpoint);
    this.draw();
  }

  /** The nodes of a stage at which a run stops. A node's breakpoint holds for what it is in the other stages too. */
  hits(stage: Stage): number[] {
    const { report } = this.host;
    const faults = this.stopsAtFaults ? faultsOf(report, stage) : [];
    const own = this.standing.flatMap((each) =>
      each.kind === "line"
        ? endsOfLine(report, stage, each)
        : endsOfRuns(stage, new Selection(report, each).list(stage)),
    );
    return [...faults, ...own].sort((a, b) => a - b);
  }

  private describe(breakpoint: Breakpoint): [string, string] {
    const { report } = this.host;
    if (breakpoint.kind === "line") return [placeOfLine(report, breakpoint), textOfLine(report, breakpoint)];
    const stage = stageNamed(report, breakpoint.stage) as Stage;
    return [breakpoint.name, `${stage.nodes[breakpoint.node].kind} in ${stageTitle(stage)}`];
  }

  private rule(breakpoint: Breakpoint): string {
    if (breakpoint.kind === "line") {
      return `[data-source="${breakpoint.source}"][data-line="${breakpoint.line}"] { --breakpoint: var(--bad); }`;
    }
    const [stage, name] = [breakpoint.stage, breakpoint.name].map((each) => CSS.escape(each));
    return `[role="tabpanel"][aria-label="${stage}"] [data-node="${name}"] { --breakpoint: var(--bad); }`;
  }

  draw(): void {
    const all = this.standing;
    const rules = all.map((each) => this.rule(each)).join("\n");
    if (this.marks.textContent !== rules) this.marks.textContent = rules;
    this.opener.replaceChildren(h("i", { class: all.length ? "set" : "" }), String(all.length || ""));
    if (this.menu.hidden) return;
    const onchange = () => (this.stopsAtFaults = !this.stopsAtFaults);
    const faults = h("input", { type: "checkbox", "aria-label": "Stop at inf or NaN", onchange });
    faults.checked = this.stopsAtFaults;
    const rows = all.map((each) => {
      const [name, detail] = this.describe(each);
      const go = h("button", { onclick: () => this.host.pick(each) }, h("b", {}, name), h("code", {}, detail));
      const remove = icon("close", `Remove ${name}`, () => this.toggle(each));
      return h("li", {}, go, remove);
    });
    const here = this.selected();
    const toggle = action(this.set.has(JSON.stringify(here)) ? "Remove here" : "Break here", () => this.toggle());
    toggle.disabled = !here;
    redraw(
      this.menu,
      h("label", {}, faults, "Stop where an op makes inf or NaN"),
      rows.length > 0 && h("ul", {}, ...rows),
      h("p", { class: "hint" }, "Click a line's number, or select a line or a node and press ", h("kbd", {}, "b"), "."),
      h("div", { class: "dbg-actions" }, toggle, action("Run back", this.runBack)),
    );
  }
}
