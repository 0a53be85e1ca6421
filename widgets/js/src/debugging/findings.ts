// The findings, the gravest first, with a failed build's smallest part and the comparison of the stages.

import { type Child, h, hint, prose, reveal, setSelected } from "../base/dom";
import { keys } from "../base/keys";
import { action } from "../kit/chips";
import type { Host, Panel, View } from "../kit/feature";
import { paragraphs } from "../kit/messages";
import { excerpt, type FindingRecord, place, type Report, stageNamed } from "../report/report";
import { type Pick, pickOfFinding } from "../report/selection";
import { failure, hasFailedBuild } from "./failure";
import { redraw } from "./redraw";
import { examplesAdvice, hasExamples } from "./sections";

/** A report of version 1 has no finding for a failed build, so its error stands in. */
function findingsOf(report: Report): FindingRecord[] {
  const { findings, error } = report;
  if (!error || !hasFailedBuild(report) || findings.some(({ kind }) => kind === "build-failed")) return findings;
  return [{ kind: "build-failed", severity: "error", ...error }, ...findings];
}

const view = (host: Host) => new FindingsView(host);

export function findingsPanel(report: Report): Panel {
  const errors = findingsOf(report).filter(({ severity }) => severity === "error").length;
  const found = report.debugger?.examined === false ? "…" : String(report.findings.length);
  return { name: "findings", figure: errors ? `✗ ${errors}` : found, hasFailed: errors > 0, view };
}

class FindingsView implements View {
  readonly element = h("div", { class: "dbg-panel dbg-findings scroll", tabindex: -1 });
  private rows: { element: HTMLElement; pick: Pick | null }[] = [];
  /** The row that the user last chose, which may have nothing to select. */
  private current?: { index: number; pick: Pick | null };
  private drawn = "";

  constructor(private readonly host: Host) {}

  private choose(index: number): void {
    const row = this.rows[index];
    if (!row) return;
    this.current = { index, pick: row.pick };
    this.host.pick(this.current.pick, this);
    reveal(this.element, row.element);
  }

  private list(): Child {
    const { host } = this;
    const { report } = host;
    this.rows = findingsOf(report).map((finding, index) => {
      const { kind, severity, message, stack, stage = "", node = -1 } = finding;
      const [frame] = stack;
      const named = stageNamed(report, stage)?.nodes[node];
      const hasFrame = !!report.frames[frame];
      const [where, text] = hasFrame ? [place(report, frame), excerpt(report, frame)] : ["", named?.name];
      const element = h(
        "li",
        { role: "option", id: `finding-${index}`, onclick: () => this.choose(index), ondblclick: () => this.open() },
        h(
          "div",
          { class: "dbg-finding-head" },
          h("b", { class: `dbg-severity ${severity}` }, severity),
          h("b", {}, kind),
          hint([named?.module, where].filter(Boolean).join(" · ")),
        ),
        text && h("code", { class: "dbg-excerpt" }, text),
        ...paragraphs(message),
      );
      return { element, pick: pickOfFinding(report, finding) };
    });
    if (!this.rows.length) return undefined;
    const move = (step: number) => () => this.choose(this.selectedRow() + step);
    const onkeydown = keys({ ArrowUp: move(-1), ArrowDown: move(1), Enter: () => this.open() });
    const title = "Enter or a double click shows the op alongside";
    const attributes = { role: "listbox", "aria-label": "Findings", title, tabindex: 0, onkeydown };
    return h("ul", attributes, ...this.rows.map(({ element }) => element));
  }

  private selectedRow(): number {
    const { pick } = this.host.selection;
    if (this.current?.pick === pick) return this.current.index;
    return this.rows.findIndex((row) => row.pick && JSON.stringify(row.pick) === JSON.stringify(pick));
  }

  /** Shows the selected op's stage beside the findings. */
  private open(): void {
    this.host.beside(this.host.stage.name);
  }

  private divergence(): Child {
    const { debugger: live } = this.host.report;
    if (!live || !hasExamples(this.host)) return undefined;
    const about = "Run the examples through every stage, and find the first pass and op that differ.";
    const compare = action("Compare the stages", () => this.host.request("divergence"));
    const verdict = h("span", { class: live.verdict ? "" : "hint", role: "status" }, live.verdict ?? about);
    return h("div", { class: "dbg-actions" }, compare, verdict);
  }

  private draw(): void {
    const { host } = this;
    const { debugger: live, error } = host.report;
    const nothing = live?.examined === false ? "Looking…" : error ? "Nothing else was found." : "Nothing was found.";
    const hasModel = !!stageNamed(host.report, "network");
    const advice =
      hasModel &&
      !hasExamples(host) &&
      `Overflow, saturation and stray indices were not looked for. ${examplesAdvice(host)}`;
    redraw(
      this.element,
      this.list() ?? h("p", { class: "absent" }, nothing),
      failure(host),
      h("div", { class: "dbg-more" }, advice && h("p", { class: "hint" }, ...prose(advice)), this.divergence()),
    );
  }

  update(): void {
    const { findings, error, reproduction, debugger: live, stages } = this.host.report;
    const state = JSON.stringify([findings, error, reproduction?.nodes, live, stages.map(({ status }) => status)]);
    if (state !== this.drawn) {
      [this.drawn, this.current] = [state, undefined];
      this.draw();
    }
    const index = this.selectedRow();
    this.rows.forEach(({ element }, at) => setSelected(element, at === index));
    this.element.querySelector("ul")?.setAttribute("aria-activedescendant", index < 0 ? "" : `finding-${index}`);
  }
}
