// Nests a graph's nodes: by module, then by repetition, and what is still too long to lay out, by range.
// Each group's members are in an order in which they can run, so no two boxes lead to each other.

import { getOrMake } from "../base/caches";
import { groupBy } from "../base/lists";
import { grouped } from "../base/text";
import { type StageNode, steps } from "../report/report";
import { acyclicPieces } from "./pieces";
import { type Bounds, exactRepeat, FEWEST_REPEATS, similarRepeats } from "./repeats";

const MOST_MEMBERS = 130;
const RANGE = 40;
const MOST_RANGES = 16;
const RANGE_OF_RANGES = 10;
const MOST_SPARED = 5;
/** A repetition with no module in it is folded only if it has this many nodes. */
const SMALLEST_LOOP = { op: 48, layer: 16 };

/** What a stage calls its nodes. */
export type Noun = keyof typeof SMALLEST_LOOP;

export interface Group {
  kind: "module" | "repeat" | "range";
  path: string;
  label: string;
  /** Such as "part 2 of 3", for a module that had to be cut. */
  remark?: string;
  /** Those of a repeat are its instances, which are groups. */
  members: Member[];
  /** At any depth. */
  nodes: number[];
  parent?: Group;
}

/** A node by its index, or a group. */
export type Member = number | Group;

export function nodesOf(member: Member): number[] {
  return typeof member === "number" ? [member] : member.nodes;
}

function group(kind: Group["kind"], path: string, label: string, members: Member[]): Group {
  const nodes: number[] = [];
  for (const member of members) for (const node of nodesOf(member)) nodes.push(node);
  return { kind, path, label, members, nodes };
}

/** `blocks.0` and `blocks.11` give `blocks.0–11`. */
function span(first: string, last: string): string {
  if (first === last) return first;
  const [, stem, end] = last.match(/^(.*?)(\d+)$/s) ?? [];
  return stem !== undefined && first.startsWith(stem) ? `${first}–${end}` : `${first} … ${last}`;
}

export class Nesting {
  readonly root: Group;
  /** For a node that is all there is to show of its module, the module's name. */
  readonly alone = new Map<number, string>();
  /** The group that each shown node is a member of. */
  readonly homes: (Group | undefined)[];
  /** By path. Of a module that was cut, it has the first piece. */
  readonly modules = new Map<string, Group>();
  /** For each node, the steps to its module. */
  private readonly paths: string[][];
  private readonly shapes = new Map<string, number>();
  private readonly groupShapes = new Map<Group, number>();

  /** `signature` is equal for nodes that may stand for each other in a repeat. */
  constructor(
    private readonly nodes: StageNode[],
    readonly noun: Noun,
    isShown: (node: number) => boolean,
    private readonly signature: (node: number) => string,
  ) {
    const known = new Map<string, string[]>();
    this.paths = nodes.map(({ module }) => getOrMake(known, module, () => steps(module)));
    this.root = this.module([...nodes.keys()].filter(isShown), []);
    this.homes = new Array(nodes.length);
    this.adopt(this.root);
  }

  private adopt(parent: Group): void {
    if (parent.kind === "module" && !this.modules.has(parent.path)) this.modules.set(parent.path, parent);
    for (const member of parent.members) {
      if (typeof member === "number") this.homes[member] = parent;
      else this.adopt(Object.assign(member, { parent }));
    }
  }

  private module(nodes: number[], trail: string[]): Group {
    const childOf = (node: number): string | undefined => this.paths[node][trail.length];
    const children = groupBy(nodes, (node) => childOf(node) ?? node);
    const sourcesOf = (node: number) => this.nodes[node].operands.map(([source]) => source);
    const isFlat = children.size === nodes.length || children.size === 1;
    const pieces = isFlat ? [...children.values()] : acyclicPieces([...children.values()], sourcesOf);
    const cut = [...groupBy(pieces, (piece) => childOf(piece[0]))].filter(([child]) => child !== undefined);
    const scattered = cut.filter(([, parts]) => this.isScattered(parts, trail.length + 1));
    if (scattered.length) {
      for (const node of scattered.flatMap(([, parts]) => parts.flat())) this.lift(node, trail.length);
      return this.module(nodes, trail);
    }
    const members = pieces.map((piece): Member => {
      const child = childOf(piece[0]);
      if (child === undefined) return piece[0];
      if (piece.length > 1) return this.module(piece, [...trail, child]);
      this.alone.set(piece[0], child);
      return piece[0];
    });
    for (const [child, parts] of groupBy(pieces.keys(), (index) => childOf(pieces[index][0]))) {
      if (child === undefined || parts.length === 1) continue;
      parts.forEach((index, part) => {
        const member = members[index];
        if (typeof member !== "number") member.remark = `part ${part + 1} of ${parts.length}`;
      });
    }
    const path = trail.join(".");
    return group("module", path, trail.at(-1) ?? "", this.ranged(path, this.repeated(path, members)));
  }

  /**
   * Whether a module was cut into many parts that hold different modules, as a backbone is by the reads of its
   * features. Those modules say more than the parts do. The parts of a module that runs many times hold the same ones.
   */
  private isScattered(parts: number[][], depth: number): boolean {
    if (parts.length < FEWEST_REPEATS) return false;
    const innerOf = (node: number): string | undefined => this.paths[node][depth];
    const inners = parts.flatMap((part) => [...new Set(part.map(innerOf))]);
    const spread = groupBy(inners, (inner) => inner);
    const isLocal = (inner: string | undefined) => inner !== undefined && (spread.get(inner)?.length ?? 0) <= 2;
    const nodes = parts.flat();
    return 2 * nodes.filter((node) => isLocal(innerOf(node))).length > nodes.length;
  }

  /** Takes away the module at this depth of a node's path. The one within it gets both names. */
  private lift(node: number, depth: number): void {
    const path = this.paths[node];
    const joined = path.length > depth + 1 ? [`${path[depth]}.${path[depth + 1]}`] : [];
    this.paths[node] = path.toSpliced(depth, 2, ...joined);
  }

  private intern(text: string): number {
    return getOrMake(this.shapes, text, () => this.shapes.size);
  }

  private shapeOf(member: Member): number {
    if (typeof member === "number") return this.intern(this.signature(member));
    return getOrMake(this.groupShapes, member, () =>
      this.intern(`(${member.members.map((each) => this.shapeOf(each))})`),
    );
  }

  /** The members between the bounds as one group, unless they are too few to be worth folding. */
  private repeat(path: string, members: Member[], bounds: Bounds): Group | undefined {
    const parts = bounds.slice(1).map((end, index) => members.slice(bounds[index], end));
    const modules = parts.map((part) => part.find((each) => typeof each !== "number"));
    const isNamed = modules.every(Boolean);
    if (!isNamed && bounds[parts.length] - bounds[0] < SMALLEST_LOOP[this.noun]) return undefined;
    const [id, word] = [`${path}\n${bounds[0]}`, this.noun === "layer" ? "block" : "round"];
    const instances = parts.map((part, index) => {
      const module = isNamed ? modules[index] : undefined;
      if (module && part.length === 1) return module;
      // The instance has the module's name, so a frame for the module within it would say the same again.
      const isAlone = part.every((each) => each === module || typeof each === "number");
      const inside = part.flatMap((each) => (isAlone && each === module ? module.members : [each]));
      return group("range", `${id} ${index}`, module?.label ?? `${word} ${index + 1}`, inside);
    });
    const isExact = new Set(instances.map((each) => this.shapeOf(each))).size === 1;
    if (!isNamed)
      return group("repeat", id, this.noun === "op" ? "loop" : isExact ? "block" : "similar blocks", instances);
    const repeat = group("repeat", id, span(instances[0].label, instances[parts.length - 1].label), instances);
    return isExact ? repeat : { ...repeat, remark: "not all equal" };
  }

  private similar(members: Member[]): Bounds[] {
    const marks = members.map((member) =>
      typeof member === "number" ? this.shapeOf(member) : this.intern(`module ${member.label.replace(/\d+/g, "")}`),
    );
    const contents = members.map((member) => nodesOf(member).map((node) => this.shapeOf(node)));
    return similarRepeats(marks, contents);
  }

  private repeated(path: string, members: Member[]): Member[] {
    if (members.length < FEWEST_REPEATS) return members;
    const shapes = members.map((member) => this.shapeOf(member));
    const similar = this.noun === "layer" ? this.similar(members) : [];
    const result: Member[] = [];
    let start = 0;
    for (const stretch of [...similar, undefined]) {
      const before = stretch ? shapes.slice(0, stretch[0]) : shapes;
      while (start < before.length) {
        const bounds = exactRepeat(before, start);
        const repeat = bounds && this.repeat(path, members, bounds);
        result.push(repeat ?? members[start]);
        start = repeat ? bounds[bounds.length - 1] : start + 1;
      }
      const repeat = stretch && this.repeat(path, members, stretch);
      if (!repeat) continue;
      result.push(repeat);
      start = stretch[stretch.length - 1];
    }
    return result;
  }

  /** How many of the nodes are ops or layers, which leaves out the inputs. */
  size(nodes: number[]): number {
    return nodes.reduce((total, node) => total + Number(this.nodes[node].role !== "input"), 0);
  }

  private ranged(path: string, members: Member[], level = 0): Member[] {
    const [most, step] = level ? [MOST_RANGES, RANGE_OF_RANGES] : [MOST_MEMBERS, RANGE];
    if (members.length <= most) return members;
    let before = 0;
    const ranges = cutAroundRepeats(members, step, !level).flatMap((part, index): Member[] => {
      const range = group("range", `${path}\n${level} ${index}`, "", part);
      const size = this.size(range.nodes);
      range.label = size ? `${this.noun}s ${grouped(before + 1)}–${grouped(before + size)}` : "inputs";
      before += size;
      return part.length > 1 ? [range] : part;
    });
    return this.ranged(path, ranges, level + 1);
  }
}

/** Parts of at most `step` members. If asked, and if they are few, the repeats stand alone, since they say most. */
function cutAroundRepeats(members: Member[], step: number, sparesRepeats: boolean): Member[][] {
  const repeats = new Set(members.filter((member) => typeof member !== "number" && member.kind === "repeat"));
  const isSpared = (member: Member) => sparesRepeats && repeats.size <= MOST_SPARED && repeats.has(member as Group);
  const parts: Member[][] = [];
  for (const member of members) {
    const last = parts.at(-1);
    if (last && last.length < step && !isSpared(member) && !isSpared(last[0])) last.push(member);
    else parts.push([member]);
  }
  return parts;
}

export function canUnroll(repeat: Group): boolean {
  return repeat.members.length <= MOST_MEMBERS;
}
