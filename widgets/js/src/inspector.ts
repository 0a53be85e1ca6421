// What is selected, and what it is in each stage.

import { type Child, count, h } from "./dom";
import { place, type Stage, type StageNode } from "./report";
import type { Host } from "./feature";

const MOST_CHIPS = 4;

type Open = (stage: Stage, node: number) => void;

function row(term: string, ...description: Child[]): HTMLElement[] {
  return description.some(Boolean) ? [h("dt", { title: term }, term), h("dd", {}, ...description)] : [];
}

/** A button for each distinct label among the nodes. */
function chips(stage: Stage, nodes: number[], open: Open): Child[] {
  const groups = new Map<string, number[]>();
  for (const index of nodes) {
    const { label, inferred } = stage.nodes[index];
    const key = `${!!inferred} ${label}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(index);
  }
  const shown = [...groups.values()].slice(0, MOST_CHIPS);
  const rest = nodes.length - shown.flat().length;
  const buttons = shown.map(([first, ...others]) => {
    const { label, name, inferred } = stage.nodes[first];
    const attributes = { class: inferred ? "chip inferred" : "chip", title: inferred ? `${name} (inferred)` : name };
    const times = others.length > 0 && h("small", {}, `×${others.length + 1}`);
    return h("button", { ...attributes, onclick: () => open(stage, first) }, h("span", {}, label), times);
  });
  return [...buttons, rest > 0 && h("span", { class: "hint" }, `+${rest}`)];
}

function describeNode(host: Host, stage: Stage, node: StageNode): Child[] {
  const { report } = host;
  const call = node.origins.length && !node.fused ? report.calls[report.origins[node.origins[0]]] : undefined;
  const operands = node.operands.map(([source, result]) => stage.nodes[source].types[result]).join(", ");
  const link = node.inferred
    ? `Inferred: ${node.inferred}.`
    : node.fused?.length
      ? "Reported by TensorRT."
      : "None is known.";
  return [
    h("h2", {}, h("code", {}, node.name), h("span", { class: "hint" }, node.kind)),
    h(
      "dl",
      {},
      ...row("type", h("code", {}, operands && `${operands} → `, node.types.join(", ") || "no tensor")),
      ...row("why", node.reason && `To ${node.reason}.`),
      ...row("link", node.fused && link),
      ...row("call", call && h("code", {}, call.name), call?.stack.length ? ` at ${place(report, call.stack[0])}` : ""),
      ...row("module", node.module && h("code", {}, node.module)),
      ...Object.entries(node.attributes).flatMap(([name, value]) => row(name, h("code", {}, value))),
    ),
  ];
}

function describeCalls(host: Host): Child[] {
  const { report, selection } = host;
  const calls = [...selection.calls].map((call) => report.calls[call]);
  const pick = selection.pick;
  const title = pick?.kind === "line" ? `${report.sources[pick.source].label}:${pick.line}` : calls[0].name;
  const listed = (texts: string[]) => {
    const distinct = [...new Set(texts.filter(Boolean))];
    const more = distinct.length > MOST_CHIPS ? ` +${distinct.length - MOST_CHIPS}` : "";
    return distinct.length > 0 && h("code", {}, distinct.slice(0, MOST_CHIPS).join(", ") + more);
  };
  return [
    h(
      "h2",
      {},
      h("code", {}, title),
      h("span", { class: "hint" }, calls.length ? count(calls.length, "call") : "records no op"),
    ),
    h(
      "dl",
      {},
      ...row("calls", listed(calls.map((call) => call.name))),
      ...row("modules", listed(calls.map((call) => call.module))),
    ),
  ];
}

function lineage(host: Host, open: Open): HTMLElement {
  const ready = host.report.stages.filter((stage) => stage.status === "ready");
  const lastMlir = ready.findLast((stage) => stage.name.startsWith("mlir"));
  const rows = ready.flatMap((stage) => {
    if (stage.name.startsWith("mlir") && stage !== lastMlir) return [];
    const nodes = host.selection.ranked(stage);
    const absent = h("span", { class: "hint" }, stage.name === "engine" ? "not reported by TensorRT" : "none");
    return row(stage === lastMlir ? "last mlir" : stage.name, ...(nodes.length ? chips(stage, nodes, open) : [absent]));
  });
  return h("dl", { class: "lineage" }, ...rows);
}

export function inspector(host: Host, open: Open): HTMLElement[] {
  const { pick } = host.selection;
  if (!pick) return [h("p", { class: "hint" }, "Select a line or a node to follow it through every stage.")];
  const stage = pick.kind === "node" && host.report.stages.find((each) => each.name === pick.stage);
  const description = stage ? describeNode(host, stage, stage.nodes[pick.node]) : describeCalls(host);
  return [h("div", { class: "scroll" }, ...description), h("div", { class: "scroll" }, lineage(host, open))];
}
