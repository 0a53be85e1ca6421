// What each stage made of the selection.

import { cached } from "../base/caches";
import { hint } from "../base/dom";
import { positions } from "../base/lists";
import { count } from "../base/text";
import { nodeChips } from "../kit/chips";
import type { Host, Row } from "../kit/feature";
import { type Change, isPass, type Stage, stageTitle } from "../report/report";

const MOST_CHIPS = 3;

const rulesByNode = cached((changes: Change[]): string[] => {
  const rules: string[] = [];
  for (const [node, rule] of changes) rules[node] = rule;
  return rules;
});

/** Indexes a pass's changes now, so that no selection has to. */
export function indexChanges({ changes }: Stage): void {
  if (changes) [changes.removed, changes.added].forEach(rulesByNode);
}

/** The rules of a pass that touched the selection's own ops. */
function rewrites(host: Host, before: Stage, stage: Stage): string {
  const verbs = { removed: stage.name === "mlir:fold" ? "folded" : "removed", added: "added" };
  const sentences = (["removed", "added"] as const).flatMap((change) => {
    const where = change === "removed" ? before : stage;
    const ruleOf = rulesByNode(stage.changes?.[change] ?? []);
    const touched = ruleOf.length ? host.selection.own(where).filter((node) => ruleOf[node]) : [];
    const rules = new Set(touched.map((node) => ruleOf[node]));
    return touched.length ? [`${verbs[change]} ${count(touched.length, "op")} by ${[...rules].join(", ")}`] : [];
  });
  return sentences.join("; ");
}

function inEngine(host: Host, network: Stage | undefined, engine: Stage): Row {
  const { selection } = host;
  let layers = selection.ranked(engine);
  if (!layers.length && network) {
    const chosen = selection.nodes(network); // a layer does not carry the origins of its constants
    layers = positions(engine.nodes, (layer) => layer.fused?.some((node) => chosen.has(node)));
  }
  if (!layers.length) {
    const isGone = network && !selection.list(network).length;
    const why = isGone ? "nothing" : "not reported by TensorRT: it may be fused, folded, or a view";
    return ["engine", hint(why)];
  }
  const computing = (layer: number) => engine.nodes[layer].fused?.filter((node) => network?.nodes[node]?.role === "op");
  const isFused = selection.picked?.stage !== engine && layers.some((layer) => (computing(layer)?.length ?? 0) > 1);
  return ["engine", isFused && hint("fused into"), ...nodeChips(host, engine, layers, MOST_CHIPS)];
}

/** The last stage comes first, since that is what people ask about. */
export function fate(host: Host): Row[] {
  const { stages } = host.report;
  const rows = stages.flatMap((stage, index): Row[] => {
    if (stage.status !== "ready" || stage.name === "mlir") return [];
    if (isPass(stage)) return [[stageTitle(stage), rewrites(host, stages[index - 1], stage)]];
    if (stage.name === "engine") return [inEngine(host, stages[index - 1], stage)];
    const nodes = host.selection.ranked(stage);
    return [[stage.name, ...nodeChips(host, stage, nodes, MOST_CHIPS), !nodes.length && hint("nothing")]];
  });
  return rows.reverse();
}
