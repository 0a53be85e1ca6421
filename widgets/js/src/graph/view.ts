// A stage, or a pass's changes, as a graph.

import { breathe, download, h, painted, reveal, svg } from "../base/dom";
import { icon } from "../base/icons";
import { keys } from "../base/keys";
import { positions } from "../base/lists";
import type { Host, View } from "../kit/feature";
import { type Listing, nextChange, pickOf } from "../report/listing";
import { standalone } from "./export";
import { canUnroll, type Group, type Member } from "./groups";
import type { Layouter } from "./layout";
import { Outline } from "./outline";
import { type Actions, Picture } from "./picture";
import { scene } from "./scene";
import { Viewport } from "./viewport";

const ZOOM_STEP = 1.25;
const PAN_STEP = 80;
const MOST_HOLDERS = 2000;
const ARROW = { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6, markerHeight: 6, orient: "auto" };

export class GraphView implements View, Actions {
  readonly element: HTMLElement;
  private readonly viewport = new Viewport((view) => this.picture?.followView(view));
  private outline: Outline;
  private picture?: Picture;
  private selected: number[] = [];
  /** Where the arrow keys move from. */
  private cursor?: Member;
  private turn = 0;

  constructor(
    private readonly host: Host,
    private readonly listing: Listing,
    private readonly layouter: Layouter,
  ) {
    const { viewport } = this;
    this.outline = new Outline(listing, false);
    viewport.canvas.setAttribute("aria-label", listing.stage.name);
    viewport.scroller.onkeydown = this.keyHandler();
    const onchange = () => {
      this.outline = new Outline(listing, everything.checked);
      this.picture = undefined;
      this.element.removeAttribute("aria-busy");
      this.update(true);
    };
    const everything = h("input", { type: "checkbox", onchange });
    const hasExtras = listing.nodes.some((node) => node.role === "constant" || node.role === "shape");
    const controls = h(
      "div",
      { class: "controls" },
      hasExtras &&
        h("label", { title: "Give constants and shape arithmetic boxes of their own" }, everything, "constants"),
      !!listing.before && icon("up", "Previous change (p)", () => this.toChange(-1)),
      !!listing.before && icon("down", "Next change (n)", () => this.toChange(1)),
      icon("minus", "Zoom out", () => viewport.zoomBy(1 / ZOOM_STEP)),
      icon("plus", "Zoom in", () => viewport.zoomBy(ZOOM_STEP)),
      icon("fit", "Fit the whole graph", () => viewport.fit()),
      icon("save", "Save as SVG", () => this.save()),
    );
    this.element = h("div", { class: "graph" }, viewport.scroller, viewport.map, controls);
  }

  private keyHandler() {
    const { viewport } = this;
    const arrow = (x: number, y: number, act: () => void) => (event: KeyboardEvent) =>
      event.shiftKey ? viewport.scroller.scrollBy(x * PAN_STEP, y * PAN_STEP) : act();
    return keys({
      ArrowUp: arrow(0, -1, () => this.move(-1)),
      ArrowDown: arrow(0, 1, () => this.move(1)),
      ArrowRight: arrow(1, 0, () => this.enter()),
      ArrowLeft: arrow(-1, 0, () => this.leave()),
      Enter: () => this.enter(),
      "+": () => viewport.zoomBy(ZOOM_STEP),
      "=": () => viewport.zoomBy(ZOOM_STEP),
      "-": () => viewport.zoomBy(1 / ZOOM_STEP),
      f: () => viewport.fit(),
      n: () => this.toChange(1),
      p: () => this.toChange(-1),
      "[": () => this.page(-1),
      "]": () => this.page(1),
      a: () => this.page("all"),
    });
  }

  private save(): void {
    const content = standalone(this.viewport.canvas, getComputedStyle(this.element).backgroundColor);
    download(`${this.host.report.name}-${this.listing.stage.name}.svg`, "image/svg+xml", content);
  }

  /** `focus` is brought into view, or if it `stays`, is kept where it is on the screen. */
  private async draw(focus?: Member, stays = false): Promise<void> {
    const { outline, viewport } = this;
    const turn = ++this.turn;
    this.element.setAttribute("aria-busy", "true");
    try {
      // The other views show a selection at once, and do not wait for the graph to open around it.
      if (!stays) await (this.picture ? painted() : breathe());
      if (turn !== this.turn) return;
      const made = await scene(outline, this.layouter, outline.root);
      if (turn !== this.turn) return;
      const box = () => (focus === undefined ? undefined : this.picture?.drawn.get(focus)?.element);
      const before = stays ? box()?.getBoundingClientRect() : undefined;
      const isFirst = !this.picture;
      this.picture = new Picture(outline, this, made);
      const marker = svg("marker", { ...ARROW, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0,0 L6,3 L0,6 Z" }));
      this.highlight();
      viewport.show(made.layout, marker, this.picture.element);
      const after = before && box()?.getBoundingClientRect();
      if (before && after)
        viewport.scroller.scrollBy(after.x + after.width / 2 - before.x - before.width / 2, after.y - before.y);
      else if (isFirst && box()) viewport.centre(box() as Element);
      else reveal(viewport.scroller, (isFirst && viewport.canvas.querySelector(".box")) || box(), true);
      viewport.moved();
    } catch (error) {
      if (turn !== this.turn) return;
      viewport.scroller.replaceChildren(
        h("p", { class: "absent" }, `The graph could not be laid out (${String(error)}). Its text is complete.`),
      );
    }
    this.element.removeAttribute("aria-busy");
  }

  pick(node: number, isHere: boolean): void {
    if (isHere) this.outline.keep();
    this.cursor = this.outline.isShown(node) ? node : this.cursor;
    this.host.pick(pickOf(this.listing, node), isHere ? this : undefined);
  }

  toggle(group: Group): void {
    this.outline.toggle(group);
    this.cursor = group;
    void this.draw(group, true);
  }

  listInFull(member: Member): void {
    this.outline.listedInFull.add(member);
    void this.draw(member, true);
  }

  showInstance(repeat: Group, instance: number | "all"): void {
    this.outline.showInstance(repeat, instance);
    this.cursor = repeat;
    void this.draw(repeat, true);
  }

  private highlight(): void {
    const { picture, outline, selected } = this;
    if (!picture) return;
    const chosen = new Set(selected);
    const folded = selected.filter((node) => !outline.isShown(node)).slice(0, MOST_HOLDERS);
    const lit = picture.highlight(chosen, new Set(folded.flatMap((node) => outline.standIn(node) ?? [])));
    picture.showOverlay(this.host.overlay);
    const shapes = [...picture.drawn].map(([member, drawn]) => {
      drawn.element.classList.toggle("cursor", member === this.cursor);
      return { ...drawn, style: drawn.isFrame ? "around" : lit.has(member) ? "chosen" : "block" };
    });
    this.viewport.setSketch(shapes);
  }

  /** The box that best stands for the selection. Among nodes of one kind, it prefers one that is drawn already. */
  private target(): Member | undefined {
    const { outline, picture, selected, listing } = this;
    const { pick } = this.host.selection;
    const module = pick?.kind === "module" ? outline.nesting.modules.get(pick.path) : undefined;
    if (module) return module;
    if (!selected.length) return picture ? undefined : positions(listing.nodes, (node) => node.problem)[0];
    const best = selected.find((node) => outline.isShown(node)) ?? outline.standIn(selected[0]);
    const label = best === undefined ? "" : listing.nodes[best].label;
    return selected.find((node) => picture?.drawn.has(node) && listing.nodes[node].label === label) ?? best;
  }

  update(scroll: boolean): void {
    const { outline } = this;
    this.selected = this.listing.selected(this.host.selection);
    let target = scroll ? this.target() : undefined;
    const hasOpened = target !== undefined && outline.expose(target);
    if (typeof target === "object" && target.parent && outline.body(target.parent) === target) target = target.parent;
    if (scroll) this.cursor = target;
    this.highlight();
    const isDrawing = this.element.hasAttribute("aria-busy");
    if (hasOpened || (isDrawing ? target !== undefined : !this.picture)) void this.draw(target);
    else if (target !== undefined) reveal(this.viewport.scroller, this.picture?.drawn.get(target)?.element, true);
  }

  /** A group under the cursor is selected as its nodes. */
  private moveTo(member: Member): void {
    const { stage, before } = this.listing;
    this.cursor = member;
    if (typeof member === "number") this.pick(member, true);
    else if (before) this.highlight();
    else this.host.pick({ kind: "nodes", stage: stage.name, nodes: member.nodes, title: member.label }, this);
    reveal(this.viewport.scroller, this.picture?.drawn.get(member)?.element, true);
  }

  private move(step: number): void {
    const drawn = [...(this.picture?.drawn ?? [])];
    let index = drawn.findIndex(([member]) => member === this.cursor) + step;
    while (drawn[index]?.[1].isFrame) index += step;
    if (drawn[index]) this.moveTo(drawn[index][0]);
  }

  private enter(): void {
    if (typeof this.cursor === "object" && !this.outline.isOpen(this.cursor)) this.toggle(this.cursor);
  }

  /** The open groups around the cursor, innermost first. */
  private around(): Group[] {
    const groups = [];
    const start = typeof this.cursor === "number" ? this.outline.nesting.homes[this.cursor] : this.cursor;
    for (let group = start; group; group = group.parent)
      if (this.picture?.drawn.get(group)?.isFrame) groups.push(group);
    return groups;
  }

  private leave(): void {
    const [group] = this.around();
    if (group) this.toggle(group);
  }

  private page(step: number | "all"): void {
    const repeat = this.around().find((group) => group.kind === "repeat");
    if (!repeat) return;
    const [instance, times] = [this.outline.instance(repeat), repeat.members.length];
    if (instance === "all") this.showInstance(repeat, 0);
    else if (step !== "all") this.showInstance(repeat, (instance + step + times) % times);
    else if (canUnroll(repeat)) this.showInstance(repeat, "all");
  }

  private toChange(step: number): void {
    const node = this.listing.before && nextChange(this.listing, this.selected[0], step);
    if (node !== undefined) this.host.pick(pickOf(this.listing, node));
  }

  dispose(): void {
    this.turn += 1;
    this.viewport.dispose();
  }
}
