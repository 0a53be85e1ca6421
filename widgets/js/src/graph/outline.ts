// Decides what a graph shows: which nodes, inside which modules, and which modules as one box.
// Graphviz collapses on large graphs and on long edges, so neither reaches it.

import type { Stage } from "../report";

const SHOW_ALL = 160;
const OVERVIEW = 40;
const MOST_MEMBERS = 120;
const LONGEST_EDGE = 40;

export interface Group {
  path: string;
  label: string;
  members: Member[];
  nodes: number[]; // at any depth
}

/** A node by its index, or a group. */
export type Member = number | Group;

export interface Edge {
  from: Member;
  to: Member;
}

export interface Scene {
  boxes: Member[];
  edges: Edge[];
  /** The far-off sources of a box, which are named in it instead of being joined to it. */
  stubs: Map<Member, Member[]>;
}

export function nodesOf(member: Member): number[] {
  return typeof member === "number" ? [member] : member.nodes;
}

/** Drops groups of one node, and cuts long runs of members into ranges. */
function tidy(group: Group): Group {
  let members = group.members.map((each) =>
    typeof each === "number" ? each : each.nodes.length > 1 ? tidy(each) : each.nodes[0],
  );
  for (let level = 0; members.length > MOST_MEMBERS; level++) {
    const ranges: Group[] = [];
    for (let start = 0, before = 0; start < members.length; start += OVERVIEW) {
      const part = members.slice(start, start + OVERVIEW);
      const nodes = part.flatMap(nodesOf);
      ranges.push({
        path: `${group.path}\n${level} ${start}`,
        label: `ops ${before + 1}–${(before += nodes.length)}`,
        members: part,
        nodes,
      });
    }
    members = ranges;
  }
  return { ...group, members };
}

/** `layers.0` is one module, since the list that holds it is none. */
function steps(module: string): string[] {
  return module ? module.split(/\.(?!\d+(?:\.|$))/) : [];
}

export class Outline {
  readonly root: Group;
  /** For a node that is all there is to show of its module, the module's name. */
  readonly alone = new Map<number, string>();
  private readonly open = new Set<Group>();

  /** With `everything`, constants and shape arithmetic get boxes too. */
  constructor(
    private readonly stage: Stage,
    everything: boolean,
  ) {
    const root: Group = { path: "", label: "", members: [], nodes: [] };
    const groups = new Map<string, Group>();
    const outputs = new Set(stage.outputs.map(([node]) => node));
    for (const [index, node] of stage.nodes.entries()) {
      if (!everything && (node.role === "constant" || node.role === "shape") && !outputs.has(index)) continue;
      let parent = root;
      for (const label of steps(node.module)) {
        parent.nodes.push(index);
        const path = parent.path ? `${parent.path}.${label}` : label;
        if (!groups.has(path)) {
          const created: Group = { path, label, members: [], nodes: [] };
          groups.set(path, created);
          parent.members.push(created);
        }
        parent = groups.get(path) ?? parent;
      }
      parent.nodes.push(index);
      parent.members.push(index);
    }
    for (const { nodes, label } of groups.values()) if (nodes.length === 1) this.alone.set(nodes[0], label);
    this.root = tidy(root);
    this.openOverview();
  }

  /** Opens the modules level by level, as long as the picture stays small. */
  private openOverview(): void {
    const limit = this.root.nodes.length <= SHOW_ALL ? Infinity : OVERVIEW;
    for (let level = [this.root]; level.length;) {
      const boxes = this.boxes().length + level.reduce((sum, group) => sum + group.members.length - 1, 0);
      if (boxes > limit && level[0] !== this.root) break;
      for (const group of level) this.open.add(group);
      level = level.flatMap((group) => group.members.filter((each) => typeof each !== "number"));
    }
  }

  isOpen(member: Member): member is Group & { open: true } {
    return typeof member !== "number" && this.open.has(member);
  }

  toggle(group: Group): void {
    if (!this.open.delete(group)) this.open.add(group);
  }

  /** Opens the groups around a node, and tells whether any was closed. */
  expose(node: number): boolean {
    const before = this.open.size;
    for (let group: Member | undefined = this.root; typeof group === "object";) {
      this.open.add(group);
      group = group.members.find((each) => nodesOf(each).includes(node));
    }
    return this.open.size > before;
  }

  private boxes(member: Member = this.root): Member[] {
    return this.isOpen(member) ? member.members.flatMap((each) => this.boxes(each)) : [member];
  }

  scene(): Scene {
    const boxes = this.boxes().sort((a, b) => nodesOf(a)[0] - nodesOf(b)[0]);
    const position = new Map<number, number>();
    for (const [index, box] of boxes.entries()) for (const node of nodesOf(box)) position.set(node, index);
    const scene: Scene = { boxes, edges: [], stubs: new Map() };
    for (const [index, to] of boxes.entries()) {
      const operands = nodesOf(to).flatMap((node) => this.stage.nodes[node].operands);
      for (const source of new Set(operands.map(([node]) => position.get(node)))) {
        if (source === undefined || source === index) continue;
        const isFar = boxes.length > 1.5 * LONGEST_EDGE && index - source > LONGEST_EDGE;
        if (isFar) scene.stubs.set(to, [...(scene.stubs.get(to) ?? []), boxes[source]]);
        else scene.edges.push({ from: boxes[source], to });
      }
    }
    return scene;
  }
}
