// What a graph shows now: which groups are open, and in each, which boxes and edges.

import { getOrMake } from "../base/caches";
import { sum } from "../base/totalling";
import type { Listing } from "../report/listing";
import type { Port, StageNode } from "../report/report";
import { type Group, type Member, Nesting, nodesOf } from "./groups";
import type { Edge } from "./layout";

const SHOW_ALL = 70;
const OVERVIEW = 28;
// Graphviz collapses on long edges, so a tensor that comes from further than this many boxes gets a stub.
const LONGEST_EDGE = 24;
const NEAR = 3;
const LARGE_GROUP = 8;
const MOST_READERS = 4;
const MOST_STUBS = 3;

/** The contents of one open group. An edge's ends count the members first, and then the stubs. */
export interface Plan {
  members: Member[];
  stubs: Port[];
  edges: (Edge & { ports: Port[] })[];
  /** For each member, the tensors that leave it. */
  results: Port[][];
}

export class Outline {
  readonly nesting: Nesting;
  readonly outputs: Set<number>;
  /** For each node, those that use it. */
  readonly users: [user: number, result: number][][];
  /** The members that list all their folded operands and all their results, however many. */
  readonly listedInFull = new Set<Member>();
  private readonly open = new Set<Group>();
  /** Opened only to show the selection, and closed again when that moves on. */
  private lent: Group[] = [];
  private readonly instances = new Map<Group, number | "all">();
  private readonly plans = new Map<Group, Plan>();

  /** Unless it shows `everything`, constants and shape arithmetic are folded into their users. */
  constructor(
    readonly listing: Listing,
    everything: boolean,
  ) {
    const { nodes, outputs, stage } = listing;
    this.outputs = new Set(outputs.map(([node]) => node));
    this.users = nodes.map(() => []);
    nodes.forEach(({ operands }, user) =>
      operands.forEach(([source, result]) => this.users[source].push([user, result])),
    );
    const folds = (node: number) => /^(constant|shape)$/.test(nodes[node].role) && this.users[node].length > 0;
    const isShown = (node: number) => everything || !folds(node) || this.outputs.has(node) || !!nodes[node].problem;
    const identity = ({ label, role, problem, name }: StageNode) => {
      if (role === "input" || problem) return name;
      if (role === "constant") return "";
      return stage.name === "engine" ? label.replace(/\d+/g, "") : label;
    };
    const signature = (index: number) => {
      const node = nodes[index];
      return `${node.kind} ${identity(node)} ${node.types} ${listing.entry(index).change}`;
    };
    this.nesting = new Nesting(nodes, stage.name === "engine" ? "layer" : "op", isShown, signature);
    this.openOverview();
  }

  get root(): Group {
    return this.nesting.root;
  }

  /** Opens the groups level by level, as long as the picture stays small. Blocks that compute nothing stay closed. */
  private openOverview(): void {
    const { nodes, stage } = this.listing;
    const isIdle = (group: Group) => stage.name === "engine" && group.nodes.every((node) => nodes[node].flops === 0);
    const groups = (members: Member[]) =>
      members.filter((each) => typeof each !== "number").filter((each) => each.kind !== "repeat" || !isIdle(each));
    const limit = this.root.nodes.length <= SHOW_ALL ? Infinity : OVERVIEW;
    this.open.add(this.root);
    let boxes = this.root.members.length;
    for (let level = groups(this.root.members); level.length;) {
      const kinds = new Map(level.map((group) => [group, this.body(group).members]));
      const added = (some: Group[]) => sum(some.map((group) => (kinds.get(group)?.length ?? 1) - 1));
      // One of the model's blocks is worth showing, however many other boxes stand beside it.
      let room = Math.max(limit - boxes, level[0].parent === this.root ? OVERVIEW : 0);
      const takesRoom = (group: Group) => group.kind === "repeat" && (room -= added([group])) >= 0;
      const opened = boxes + added(level) <= limit ? level : level.filter(takesRoom);
      for (const group of opened) this.open.add(group);
      boxes += added(opened);
      level = opened.flatMap((group) => groups(this.body(group).members));
    }
  }

  isShown(node: number): boolean {
    return !!this.nesting.homes[node];
  }

  isOpen(group: Group): boolean {
    return this.open.has(group);
  }

  /** Which instance of a repeat is drawn. */
  instance(repeat: Group): number | "all" {
    return this.instances.get(repeat) ?? 0;
  }

  showInstance(repeat: Group, instance: number | "all"): void {
    this.instances.set(repeat, instance);
    this.keep();
  }

  /** The group whose members are drawn when this one is open. */
  body(group: Group): Group {
    const instance = group.kind === "repeat" ? this.instance(group) : "all";
    return instance === "all" ? group : (group.members[instance] as Group);
  }

  toggle(group: Group): void {
    this.keep();
    if (!this.open.delete(group)) this.open.add(group);
  }

  /** Leaves open what was opened for the selection. */
  keep(): void {
    this.lent = [];
  }

  /** Opens the groups around a member, and tells whether that changed the picture. */
  expose(member: Member): boolean {
    const around = new Set<Group>();
    let changed = false;
    const start = typeof member === "number" ? this.nesting.homes[member] : member.parent;
    for (let inner = member, group = start; group; [inner, group] = [group, group.parent]) {
      around.add(group);
      if (group.kind === "repeat" && this.instance(group) !== "all" && this.body(group) !== inner) {
        this.instances.set(group, group.members.indexOf(inner));
        changed = true;
      }
      const isDrawnByRepeat = group.parent?.kind === "repeat" && this.instance(group.parent) !== "all";
      if (this.open.has(group) || isDrawnByRepeat) continue;
      this.open.add(group);
      this.lent.push(group);
      changed = true;
    }
    if (!changed) return false;
    for (const group of this.lent) if (!around.has(group)) this.open.delete(group);
    this.lent = this.lent.filter((group) => around.has(group));
    return true;
  }

  /** The shown node that stands for a folded one: the first that it leads to. */
  standIn(node: number): number | undefined {
    let found: number | undefined = node;
    for (let left = this.users.length; found !== undefined && !this.isShown(found) && left--;)
      found = this.users[found][0]?.[0];
    return found;
  }

  plan(group: Group): Plan {
    const body = this.body(group);
    return this.withoutStubsOfFrames(getOrMake(this.plans, body, () => this.connect(body.members)));
  }

  /** An open group shows inside itself what it reads from afar, so a stub above its frame would say that twice. */
  private withoutStubsOfFrames(plan: Plan): Plan {
    const { members, stubs } = plan;
    const isFrame = (member: Member) => typeof member !== "number" && this.isOpen(member);
    const kept = plan.edges.filter(({ from, to }) => from < members.length || !isFrame(members[to]));
    if (kept.length === plan.edges.length) return plan;
    const used = [...new Set(kept.map(({ from }) => from).filter((from) => from >= members.length))];
    const moved = new Map(used.map((from, index) => [from, members.length + index]));
    const edges = kept.map((edge) => ({ ...edge, from: moved.get(edge.from) ?? edge.from }));
    return { ...plan, edges, stubs: used.map((from) => stubs[from - members.length]) };
  }

  /** How many members away a node's edges may lead. One that is read all over, as a mask is, has only short ones. */
  private reach(node: number, members: Member[], owners: Int32Array): number {
    const readers = [...new Set(this.users[node].map(([user]) => owners[user]))].filter(
      (reader) => reader >= 0 && reader !== owners[node],
    );
    const large = readers.filter((reader) => nodesOf(members[reader]).length >= LARGE_GROUP);
    if (large.length > 2) return Math.min(LONGEST_EDGE - 1, Math.min(...large) - owners[node]);
    return readers.length > MOST_READERS ? NEAR : LONGEST_EDGE;
  }

  private connect(members: Member[]): Plan {
    const { nodes, outputs } = this.listing;
    const owners = new Int32Array(nodes.length).fill(-1);
    members.forEach((member, index) => nodesOf(member).forEach((node) => (owners[node] = index)));
    const plan: Plan = { members, stubs: [], edges: [], results: members.map(() => []) };
    const stubs = new Map<string, { index: number; madeFor: number }>();
    const reaches = new Map<number, number>();
    members.forEach((member, to) => {
      const sources = new Map<number, Port[]>();
      const [seen, leaving] = [new Set<string>(), new Map<string, Port>()];
      let far = 0;
      for (const node of nodesOf(member)) {
        for (const [user, result] of this.users[node])
          if (owners[user] !== to && this.isShown(user)) leaving.set(`${node} ${result}`, [node, result]);
        if (this.outputs.has(node)) for (const port of outputs) if (port[0] === node) leaving.set(port.join(" "), port);
        for (const port of nodes[node].operands) {
          let from = owners[port[0]];
          if (from === to || !this.isShown(port[0]) || seen.has(`${port}`)) continue;
          seen.add(`${port}`);
          const longest = getOrMake(reaches, port[0], () => this.reach(port[0], members, owners));
          if (from < 0 || Math.abs(to - from) > longest) {
            if (typeof member !== "number" && ++far > MOST_STUBS) continue;
            let stub = stubs.get(`${port}`);
            if (!stub || to - stub.madeFor >= (longest < LONGEST_EDGE ? 1 : longest))
              stubs.set(`${port}`, (stub = { index: plan.stubs.push(port) - 1, madeFor: to }));
            from = members.length + stub.index;
          }
          getOrMake(sources, from, () => []).push(port);
        }
      }
      for (const [from, ports] of sources)
        plan.edges.push({ from, to, ports, isMain: from < members.length && to - from <= NEAR });
      plan.results[to] = [...leaving.values()];
    });
    return plan;
  }
}
