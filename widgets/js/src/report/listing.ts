// The nodes that a graph or a text shows: those of one stage, or those before and after a pass, merged.

import type { ChangeKind, Port, Stage, StageNode } from "./report";
import type { Pick, Selection } from "./selection";

export const SIGNS: Record<ChangeKind, string> = { removed: "−", added: "+", retyped: "~" };

export interface Entry {
  stage: Stage;
  node: number;
  /** Its position before the pass, unless the pass added it. */
  was?: number;
  change?: ChangeKind;
  rule?: string;
}

export interface Listing {
  stage: Stage;
  before?: Stage;
  nodes: StageNode[];
  outputs: Port[];
  entry(index: number): Entry;
  /** The positions here of the selected nodes, those first that say most. */
  selected(selection: Selection): number[];
}

export function pickOf(listing: Listing, index: number): Pick {
  const { stage, node } = listing.entry(index);
  return { kind: "node", stage: stage.name, node };
}

export function listing(stage: Stage): Listing {
  const { nodes, outputs } = stage;
  return {
    stage,
    nodes,
    outputs,
    entry: (node) => ({ stage, node }),
    selected: (selection) => selection.ranked(stage),
  };
}

/** The ops that a pass leaves alone keep their order, so they pair up once the others are set aside. */
function align(before: Stage, stage: Stage): Entry[] {
  const [removed, added, retyped] = (["removed", "added", "retyped"] as const).map(
    (kind) => new Map(stage.changes?.[kind]),
  );
  const entries: Entry[] = [];
  let [was, node] = [0, 0];
  while (was < before.nodes.length || node < stage.nodes.length) {
    if (was < before.nodes.length && (removed.has(was) || node >= stage.nodes.length)) {
      entries.push({ stage: before, node: was, was, change: "removed", rule: removed.get(was) });
      was += 1;
    } else if (added.has(node) || was >= before.nodes.length) {
      entries.push({ stage, node, change: "added", rule: added.get(node) });
      node += 1;
    } else {
      entries.push({ stage, node, was, change: retyped.has(node) ? "retyped" : undefined, rule: retyped.get(node) });
      [was, node] = [was + 1, node + 1];
    }
  }
  return entries;
}

export function difference(before: Stage, stage: Stage): Listing {
  const entries = align(before, stage);
  const [old, current] = [new Int32Array(before.nodes.length), new Int32Array(stage.nodes.length)];
  entries.forEach(({ node, was, change }, index) => {
    if (was !== undefined) old[was] = index;
    if (change !== "removed") current[node] = index;
  });
  const moved = (ports: Port[], to: Int32Array) => ports.map(([node, result]): Port => [to[node], result]);
  const nodes = entries.map((entry): StageNode => {
    const node = entry.stage.nodes[entry.node];
    const earlier = entry.was === undefined ? [] : moved(before.nodes[entry.was].operands, old);
    const lost = earlier.filter(([source]) => entries[source].change === "removed");
    const operands = entry.change === "removed" ? earlier : [...lost, ...moved(node.operands, current)];
    return { ...node, operands, role: entry.change && node.role !== "input" ? "op" : node.role };
  });
  const selected = (selection: Selection) => {
    const { picked } = selection;
    if (picked?.stage === before) return picked.nodes.map((node) => old[node]);
    const gone = selection
      .ranked(before)
      .map((node) => old[node])
      .filter((index) => entries[index].change === "removed");
    return [...selection.ranked(stage).map((node) => current[node]), ...(picked?.stage === stage ? [] : gone)];
  };
  return { stage, before, nodes, outputs: moved(stage.outputs, current), entry: (index) => entries[index], selected };
}

/** The next changed node after `from`, or with a `step` of -1, before it. */
export function nextChange(listing: Listing, from: number | undefined, step: number): number | undefined {
  const { length } = listing.nodes;
  for (let tried = 1, start = from ?? (step > 0 ? -1 : 0); tried <= length; tried++) {
    const index = (start + step * tried + length) % length;
    if (listing.entry(index).change) return index;
  }
  return undefined;
}
