// What is selected, where it came from, and what became of it.

import { type Child, h, hint } from "../base/dom";
import { count, shorten } from "../base/text";
import { chip, expandable, nodeChips } from "../kit/chips";
import type { Row } from "../kit/feature";
import { framesByDepth, framesOnLine } from "../report/origins";
import { excerpt, place, placeOfLine, type Stage, stageBefore, type StageNode, stageTitle } from "../report/report";
import type { Pick } from "../report/selection";
import { composition, help } from "./composition";
import { fate } from "./fate";
import type { Shell } from "./shell";

const MOST_LISTED = 6;

function table(rows: (Row | false)[]): HTMLElement {
  const shown = rows.filter((row): row is Row => !!row && row.slice(1).some(Boolean));
  return h("dl", {}, ...shown.flatMap(([term, ...description]) => [h("dt", {}, term), h("dd", {}, ...description)]));
}

function column(...children: Child[]): HTMLElement {
  return h("div", { class: "scroll" }, ...children);
}

function listed(texts: Iterable<string>): Node[] {
  return expandable([...new Set(texts)].filter(Boolean), MOST_LISTED, (text) => h("code", { class: "item" }, text));
}

/** An engine's layer goes by what it does. TensorRT's name for it has a row of its own. */
function nodeHeading(stage: Stage, node: StageNode): [string, string] {
  return [stage.name === "engine" ? node.label : node.name, `${node.kind} in ${stageTitle(stage)}`];
}

function linkOf({ inferred, fused, origins }: StageNode): string {
  if (inferred) return `Inferred: ${inferred}.`;
  return fused?.length || origins.length ? "Reported by TensorRT." : "None is known.";
}

export class Inspector {
  readonly element = h("div", { class: "inspector scroll", role: "region", "aria-label": "Inspector" });
  private readonly title = h("h2", { "aria-live": "polite" });
  private composed?: Stage;

  constructor(private readonly host: Shell) {}

  update(): void {
    const { host } = this;
    const { pick, picked } = host.selection;
    const node = picked?.nodes.length === 1 ? picked.stage.nodes[picked.nodes[0]] : undefined;
    this.element.classList.toggle("idle", !pick);
    if (!pick) return this.showComposition();
    this.composed = undefined;
    const [name, kind] = node && picked ? nodeHeading(picked.stage, node) : this.heading(pick);
    this.title.replaceChildren(h("code", { title: name }, name), hint(kind));
    const [about, details] = node && picked ? this.describeNode(picked.stage, node) : [this.describeMany(), []];
    this.element.replaceChildren(
      column(this.title, table([...about, ...host.features.rows(), ...details])),
      column(h("h3", {}, "Origin"), table(this.origin(node))),
      column(h("h3", {}, "Fate"), h("div", { class: "lineage" }, table(fate(host)))),
    );
  }

  private showComposition(): void {
    if (this.composed === this.host.stage) return;
    this.composed = this.host.stage;
    const { title, remark, rows } = composition(this.host);
    this.title.replaceChildren(h("b", {}, title), hint(remark));
    this.element.replaceChildren(
      column(this.title, table(rows)),
      column(h("h3", {}, "Exploring"), table(help(this.host.report))),
    );
  }

  private heading(pick: Pick): [string, string] {
    const { report, selection } = this.host;
    const { picked, calls } = selection;
    const called = calls.size ? count(calls.size, "call") : "records no op";
    if (pick.kind === "line") return [placeOfLine(report, pick), called];
    if (pick.kind === "expression") return [excerpt(report, pick.frame) || place(report, pick.frame), called];
    if (pick.kind === "module") return [pick.path, "module"];
    if (pick.kind === "calls") return [pick.title ?? report.calls[pick.calls[0]]?.name ?? "", called];
    const title = pick.kind === "nodes" ? pick.title : undefined;
    return [title || "Selection", picked ? `${count(picked.nodes.length, "node")} in ${stageTitle(picked.stage)}` : ""];
  }

  /** The rows that come before the features', and those after. */
  private describeNode(stage: Stage, node: StageNode): [(Row | false)[], Row[]] {
    const operands = expandable(node.operands, 2 * MOST_LISTED, ([source, result]) => {
      const { label, types } = stage.nodes[source];
      return chip(label, types[result], () => this.host.pick({ kind: "node", stage: stage.name, node: source }));
    });
    const network = stageBefore(this.host.report, stage);
    const fused = (node.fused ?? []).filter((each) => network?.nodes[each]);
    fused.sort((a, b) => Number(network.nodes[b].role === "op") - Number(network.nodes[a].role === "op"));
    const about: (Row | false)[] = [
      ["problem", node.problem && h("span", { class: "failure" }, `✗ ${node.problem}`)],
      stage.name === "engine" && node.name !== node.label && ["name", h("code", {}, shorten(node.name, 2000))],
      ["type", h("code", {}, node.types.join(", ") || "no tensor")],
      ["operands", ...operands],
      ["why", node.reason && `To ${node.reason}.`],
      ["fused", ...(fused.length ? nodeChips(this.host, network, fused, 16, !!node.inferred) : [])],
      stage.name === "engine" && node.role !== "input" && ["link", linkOf(node)],
    ];
    return [about, Object.entries(node.attributes).map(([name, value]) => [name, h("code", {}, shorten(value, 2000))])];
  }

  private describeMany(): Row[] {
    const { report, selection } = this.host;
    const frames = selection.line ? framesOnLine(report, selection.line) : [];
    const expressions = expandable(frames.length > 1 ? frames : [], 2 * MOST_LISTED, (frame) => this.expression(frame));
    return [
      ["calls", ...listed([...selection.calls].map((call) => report.calls[call].name))],
      ["expressions", ...expressions],
    ];
  }

  private expression(frame: number, withPlace = false): HTMLElement {
    const { report } = this.host;
    const [text, where] = [excerpt(report, frame), place(report, frame)];
    const pick = () => this.host.pick({ kind: "expression", frame });
    return chip(text || report.frames[frame].function, withPlace ? where : "", pick);
  }

  /** The calls behind the selection, and their callers, a row for each depth. */
  private origin(node?: StageNode): Row[] {
    const { report, selection } = this.host;
    const isOwn = node && !node.fused;
    const calls = isOwn ? node.origins.slice(0, 1).map((origin) => report.origins[origin]) : [...selection.calls];
    const depths = framesByDepth(report, calls, selection.frames);
    const modules = new Set(node ? [node.module] : calls.map((call) => report.calls[call].module));
    modules.delete("");
    const module = (path: string) => chip(path, "", () => this.host.pick({ kind: "module", path }));
    const rows = depths
      .slice(0, 4 * MOST_LISTED)
      .map((frames, depth): Row => [
        depth ? "called by" : "written at",
        ...expandable([...frames], 3, (frame) => this.expression(frame, true)),
      ]);
    const call = isOwn ? report.calls[calls[0]] : undefined;
    return [
      ["call", call?.name && h("code", {}, call.name)],
      ["module", ...expandable([...modules], 2, module)],
      ...rows.slice(selection.frames.length ? 1 : 0),
    ];
  }
}
