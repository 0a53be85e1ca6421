// A scene as SVG.

import { getOrMake } from "../base/caches";
import { type Child, setSelected, svg } from "../base/dom";
import { shorten } from "../base/text";
import { clamp, largest } from "../base/totalling";
import type { Overlay } from "../kit/feature";
import { heatStyle } from "../kit/heat";
import { canUnroll, type Group, type Member, nodesOf } from "./groups";
import type { Point, Size } from "./layout";
import type { Outline } from "./outline";
import {
  type Card,
  FRAME,
  groupTitle,
  headingWidth,
  LINE,
  narrowWidth,
  resultLines,
  type Scene,
  sizeText,
} from "./scene";
import type { Rect } from "./viewport";

/** In a picture with more boxes than this, only those near the view have their text laid out, which is most of the work. */
const MOST_ALWAYS_LETTERED = 50;
const NEAR = 200;
/** It is under 1, so that single layers keep some colour beside a closed block. */
const HEAT_CURVE = 0.7;

export interface Actions {
  pick(node: number, isHere: boolean): void;
  toggle(group: Group): void;
  listInFull(member: Member): void;
  showInstance(repeat: Group, instance: number | "all"): void;
}

interface Drawn extends Point, Size {
  element: SVGElement;
  isFrame: boolean;
}

const at = ({ x, y }: Point) => ({ transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` });

export class Picture {
  readonly element: SVGElement;
  /** In the order of the graph, a frame before its contents. Positions are from the graph's corner. */
  readonly drawn = new Map<Member, Drawn>();
  private readonly folded = new Map<number, SVGElement[]>();
  private readonly edges: [from: Member, to: Member, SVGElement][] = [];
  private readonly tags: SVGElement[] = [];
  private readonly headings: { group: Group; heading: SVGElement; pager?: SVGElement; spare: number }[] = [];
  private overlay?: Overlay;

  constructor(
    private readonly outline: Outline,
    private readonly actions: Actions,
    scene: Scene,
  ) {
    this.element = this.scene(scene, { x: 0, y: 0 });
    this.letterNear({ x: -Infinity, y: 0, width: 0, height: 0 });
  }

  followView(view: Rect): void {
    this.keepHeadingsWithin(view.x, view.x + view.width);
    this.letterNear(view);
  }

  private letterNear(view: Rect): void {
    if (this.drawn.size <= MOST_ALWAYS_LETTERED) return;
    for (const { x, y, width, height, element, isFrame } of this.drawn.values()) {
      const isBeside = x > view.x + view.width + NEAR || x + width < view.x - NEAR;
      const isAboveOrBelow = y > view.y + view.height + NEAR || y + height < view.y - NEAR;
      if (!isFrame) element.parentElement?.classList.toggle("far", isBeside || isAboveOrBelow);
    }
  }

  private scene({ plan, cards, stubs, layout }: Scene, origin: Point): SVGElement {
    const { nodes } = this.outline.listing;
    const element = svg("g");
    plan.edges.forEach(({ from, to, ports }, index) => {
      const carried = ports.slice(0, 8).map(([node, result]) => `${nodes[node].name}: ${nodes[node].types[result]}`);
      const path = svg("path", { class: "edge", d: layout.paths[index] }, svg("title", {}, carried.join("\n")));
      element.append(path);
      this.edges.push([plan.members[from] ?? ports[0][0], plan.members[to], path]);
    });
    cards.forEach((card, index) => element.append(this.card(card, layout.corners[index], origin)));
    stubs.forEach(({ port, text, width, height }, index) => {
      const onclick = () => this.actions.pick(port[0], false);
      const parts = [
        svg("title", {}, `From ${nodes[port[0]].name}. Click to go there.`),
        svg("rect", { width, height, rx: height / 2 }),
        svg("text", { x: width / 2, y: 12.5 }, text),
      ];
      element.append(svg("g", { class: "stub", ...at(layout.corners[cards.length + index]), onclick }, ...parts));
    });
    return element;
  }

  private card(card: Card, corner: Point, origin: Point): SVGElement {
    const { member, body } = card;
    const place = { x: corner.x + (card.width - body.width) / 2, y: corner.y };
    const absolute = { x: origin.x + place.x, y: origin.y + place.y };
    const middle = body.width / 2;
    const element = svg("g", at(place));
    if (card.height > body.height) {
      element.append(
        svg("path", { class: card.exits ? "edge" : "stem", d: `M${middle},${body.height} V${card.height}` }),
      );
    }
    resultLines(card).forEach((text, row) => {
      const [width, y] = [narrowWidth(text) + 4, body.height + 4 + row * LINE];
      const plate = svg("rect", { x: middle - width / 2, y, width, height: 12, rx: 3 });
      const attributes = { class: "type", ...this.expander(member, card.unlisted.results) };
      element.append(svg("g", attributes, plate, svg("text", { x: middle, y: y + 9 }, text)));
    });
    const main = card.inside ? this.frame(member as Group, body) : this.box(card);
    this.drawn.set(member, { ...absolute, ...body, element: main, isFrame: !!card.inside });
    element.append(main, ...this.operands(card));
    if (card.inside) {
      const inset = { x: (body.width - card.inside.layout.width) / 2, y: FRAME.top };
      element.append(
        svg("g", at(inset), this.scene(card.inside, { x: absolute.x + inset.x, y: absolute.y + inset.y })),
      );
    }
    return element;
  }

  /** The attributes of a "+7". */
  private expander(member: Member, unlisted: number) {
    const onclick = () => this.actions.listInFull(member);
    return unlisted ? { role: "button", "aria-label": `Show ${unlisted} more`, onclick } : {};
  }

  /** The attributes of what opens or closes a group. */
  private toggler(group: Group, isOpen: boolean) {
    return { "data-group": group.path, "aria-expanded": isOpen, onclick: () => this.actions.toggle(group) };
  }

  private frame(group: Group, { width, height }: Size): SVGElement {
    const title = groupTitle(this.outline, group);
    const heading = svg("text", { class: "title", x: 10, y: 18, role: "button", ...this.toggler(group, true) }, title);
    const pager = group.kind === "repeat" ? svg("g", {}, this.pager(group, width)) : undefined;
    this.headings.push({ group, heading, pager, spare: width - headingWidth(this.outline, group) - 2 * FRAME.side });
    return svg(
      "g",
      { class: `frame ${group.kind}` },
      group.kind === "repeat" && svg("rect", { class: "behind", x: 4, y: 4, width, height, rx: 8 }),
      svg("rect", { width, height, rx: 8 }),
      heading,
      pager,
    );
  }

  /** Slides the frames' titles and pagers along their frames, to stay between these two edges of the view. */
  private keepHeadingsWithin(left: number, right: number): void {
    for (const { group, heading, pager, spare } of this.headings) {
      const { x, width } = this.drawn.get(group) as Drawn;
      const ahead = clamp(left - x, 0, spare);
      const back = clamp(x + width - right, 0, spare - ahead);
      heading.setAttribute("transform", `translate(${ahead})`);
      pager?.setAttribute("transform", `translate(${-back})`);
    }
  }

  /** Chooses the instance of a repeat that is drawn, or all of them. */
  private pager(repeat: Group, width: number): SVGElement {
    const [instance, times] = [this.outline.instance(repeat), repeat.members.length];
    const button = (text: string, label: string, x: number, to: number | "all") => {
      const onclick = () => this.actions.showInstance(repeat, to);
      return svg("text", { x, role: "button", "aria-label": label, onclick }, svg("title", {}, label), text);
    };
    const pager = (...parts: Child[]) => svg("g", { class: "pager", ...at({ x: width - 10, y: 18 }) }, ...parts);
    if (instance === "all") return pager(button("fold", "Show one of them (a)", 0, 0));
    const shown = `${instance + 1} of ${times}`;
    const right = canUnroll(repeat) ? -34 : 0;
    return pager(
      button("\u00a0‹\u00a0", "The one before ([)", right - narrowWidth(shown) - 18, (instance + times - 1) % times),
      svg("text", { x: right - 18 }, shown),
      button("\u00a0›\u00a0", "The next one (])", right, (instance + 1) % times),
      canUnroll(repeat) && button("all", "Show all of them (a)", 0, "all"),
    );
  }

  private box({ member, body, lines, folded }: Card): SVGElement {
    const { listing } = this.outline;
    const { width } = body;
    const height = folded.length ? lines.length * LINE + 10 : body.height;
    const texts = lines.map((line, index) =>
      svg("text", { class: index ? "detail" : "title", x: width / 2, y: 16 + index * LINE }, line),
    );
    if (typeof member !== "number") {
      const name = member.kind === "module" ? member.path : member.label;
      return svg(
        "g",
        { class: `box group ${member.kind}`, role: "option", ...this.toggler(member, false) },
        svg("title", {}, `${name}: ${sizeText(this.outline, member)}. Click to open.`),
        svg("rect", { class: "behind", x: 3, y: 3, width, height, rx: 6 }),
        svg("rect", { width, height, rx: 6 }),
        ...texts,
      );
    }
    const node = listing.nodes[member];
    const styles = [node.role, node.inferred && "inferred", node.problem && "problem", listing.entry(member).change];
    const about = [`${node.name} (${node.kind})`, node.reason && `To ${node.reason}.`, node.problem].filter(Boolean);
    const onclick = () => this.actions.pick(member, true);
    return svg(
      "g",
      { class: `box ${styles.filter(Boolean).join(" ")}`, role: "option", "data-node": node.name, onclick },
      svg("title", {}, shorten(about.join("\n"), 1000)),
      svg("rect", { width, height, rx: node.role === "input" ? 12 : 5 }),
      ...texts,
    );
  }

  /** A tray under a box, with a line for each operand that is folded into it. */
  private operands({ member, folded, unlisted, body, lines }: Card): SVGElement[] {
    const top = lines.length * LINE + 10;
    const rows = folded.map(({ node, text }, index) => {
      const { name } = this.outline.listing.nodes[node];
      const y = top + 1 + index * LINE;
      const earlier = getOrMake(this.folded, node, () => []);
      const onclick = () => this.actions.pick(node, true);
      const row = svg(
        "g",
        { class: "operand", role: "option", "data-node": earlier.length ? undefined : name, onclick },
        svg("title", {}, name),
        svg("rect", { x: 4, y, width: body.width - 8, height: LINE, rx: 3 }),
        svg("text", { x: body.width / 2, y: y + 10.5 }, text),
      );
      earlier.push(row);
      return row;
    });
    if (unlisted.operands) {
      const place = { x: body.width / 2, y: top + 11.5 + folded.length * LINE };
      rows.push(svg("text", { ...place, ...this.expander(member, unlisted.operands) }, `+${unlisted.operands}`));
    }
    const tray = `M3,${top} V${body.height - 4} q0,4 4,4 H${body.width - 7} q4,0 4,-4 V${top}`;
    return rows.length ? [svg("path", { class: "tray", d: tray }), ...rows] : [];
  }

  /** `holders` are the nodes that stand in for selected ones which are folded away. Returns the selected boxes. */
  highlight(selected: Set<number>, holders: Set<number>): Set<Member> {
    const lit = new Set<Member>();
    for (const [member, { element, isFrame }] of this.drawn) {
      if (isFrame) continue;
      const nodes = selected.size ? nodesOf(member) : [];
      if (nodes.some((node) => selected.has(node))) lit.add(member);
      setSelected(element, lit.has(member));
      element.classList.toggle("holds", !lit.has(member) && nodes.some((node) => holders.has(node)));
    }
    for (const [node, rows] of this.folded) for (const row of rows) setSelected(row, selected.has(node));
    for (const [from, to, path] of this.edges) path.classList.toggle("lit", lit.has(from) || lit.has(to));
    return lit;
  }

  showOverlay(overlay: Overlay | undefined): void {
    if (overlay === this.overlay) return;
    this.overlay = overlay;
    for (const tag of this.tags.splice(0)) tag.remove();
    const { stage, before } = this.outline.listing;
    const boxes = [...this.drawn].map(([member, drawn]) => {
      return { ...drawn, heat: before ? undefined : overlay?.nodes(stage, nodesOf(member)) };
    });
    const most = largest(boxes.map(({ heat, isFrame }) => (isFrame ? 0 : heat?.amount)));
    for (const { element, width, isFrame, heat: given } of boxes) {
      const heat = given?.amount ? { ...given, level: (given.amount / most) ** HEAT_CURVE } : given;
      if (!isFrame) element.setAttribute("style", heatStyle(heat));
      if (!heat?.text) continue;
      const size = narrowWidth(heat.text) + 8;
      const plate = svg("rect", { width: size, height: 13, rx: 4 });
      const figure = svg("text", { x: size / 2, y: 10 }, heat.text);
      const corner = at({ x: Math.max(width / 2 + 6, width - size + 6), y: -9 });
      const tag = svg("g", { class: "tag", style: heatStyle(heat), ...corner }, plate, figure);
      element.parentElement?.append(tag);
      this.tags.push(tag);
    }
  }
}
