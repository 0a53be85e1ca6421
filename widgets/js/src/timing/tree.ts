// The tree of a flame graph: modules, and under them the layers, or the parts of layers, that they own.

import { getOrMake } from "../base/caches";
import { steps } from "../report/report";
import { UNOWNED } from "./bars";
import { exact, type Measure, type Tally, whole } from "./measure";

export interface Branch {
  label: string;
  /** A module has a path, and a layer a node. The root, and what has no owner, have neither. */
  path?: string;
  node?: number;
  isUnknown?: boolean;
  tally: Tally;
  depth: number;
  parent?: Branch;
  /** In the order in which they start to run. */
  children: Branch[];
}

export function treeOf(measure: Measure): Branch {
  const { owners } = measure;
  const { report, layers } = owners;
  const branch = (parent: Branch | undefined, fields: Partial<Branch> & { label: string }): Branch => {
    const made = { tally: exact(0), depth: parent ? parent.depth + 1 : 0, parent, children: [], ...fields };
    parent?.children.push(made);
    return made;
  };
  const root = branch(undefined, { label: report.name });
  const modules = new Map<string, Branch>();
  const portions = owners.byCall((call) => [report.calls[call].module]);
  const parts = [...portions].flatMap(([path, portion]) => [...portion].map(([node, part]) => ({ path, node, part })));
  parts.sort((a, b) => Number(a.path === undefined) - Number(b.path === undefined) || a.node - b.node);

  let unowned: Branch | undefined;
  const orphanage = () => (unowned ??= branch(root, { label: UNOWNED, isUnknown: true }));
  const orphans = portions.get(undefined);
  for (const { path, node, part } of parts) {
    const tally = measure.tally(new Map([[node, part]]), false); // a whole layer's figure is exact, whoever owns it
    if (!tally?.value) continue;
    let parent = path === undefined ? orphanage() : root;
    for (const label of steps(path ?? "")) {
      const inner = parent.path ? `${parent.path}.${label}` : label;
      parent = getOrMake(modules, inner, () => branch(parent, { label, path: inner, tally: measure.ofModule(inner) }));
    }
    branch(parent, { label: layers[node].label, node, tally, isUnknown: path === undefined });
  }
  root.tally = measure.tally(whole(owners.indices), false) ?? root.tally;
  if (unowned) unowned.tally = measure.tally(orphans, false) ?? unowned.tally;
  if (measure.strays) {
    branch(orphanage(), { label: "not among the engine's layers", tally: exact(measure.strays), isUnknown: true });
    for (const each of [root, orphanage()]) each.tally.value += measure.strays;
  }
  return root;
}
