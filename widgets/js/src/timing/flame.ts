// A flame graph by module, hanging from its root, and under it what the widest box is made of.

import { h, setSelected } from "../base/dom";
import { percent } from "../base/figures";
import { keys } from "../base/keys";
import type { Host, View } from "../kit/feature";
import { Bars, measureChooser } from "./bars";
import type { Measure, Owners } from "./measure";
import { type Branch, treeOf } from "./tree";

const ROW_HEIGHT = 23;
/** Of the width. A narrower box is not drawn, but is in the list below. */
const NARROWEST = 1 / 800;
const LISTED = 12;
const HELP = "Double-click or Enter zooms in, Backspace out. ~ is an estimated share.";

export class Flame implements View {
  readonly element: HTMLElement;
  private readonly graph: HTMLElement;
  private readonly below = h("section", { class: "breakdown" });
  private readonly drawn = new Map<Branch, HTMLElement>();
  private measure!: Measure;
  private zoomed!: Branch;
  private cursor!: Branch;
  private bars!: Bars;
  private clicked?: Branch;

  constructor(
    private readonly host: Host,
    private readonly owners: Owners,
    measures: Measure[],
  ) {
    const onkeydown = keys({
      ArrowLeft: () => this.choose(this.beside(-1)),
      ArrowRight: () => this.choose(this.beside(1)),
      ArrowUp: () => this.choose(this.cursor.parent),
      ArrowDown: () => this.choose(this.cursor.children.find((child) => this.drawn.has(child))),
      Enter: () => this.zoom(this.cursor),
      Backspace: () => this.zoom(this.zoomed.parent),
    });
    this.graph = h("div", { class: "flame", role: "tree", "aria-label": "Flame graph", tabindex: 0, onkeydown });
    // The first click may redraw the graph or move it, so the second need not land on the same box, or on any.
    const onmousedown = (event: MouseEvent) => {
      if (event.detail === 2) this.zoom(this.clicked);
      else this.clicked = undefined;
    };
    const help = h("p", { class: "caption" }, HELP);
    const body = h("div", { class: "sheet scroll", onmousedown }, h("section", {}, this.graph, help), this.below);
    const chooser = measureChooser(measures, (measure) => {
      this.measure = measure;
      this.zoom(treeOf(measure));
    });
    this.element = h("div", { class: "timing" }, h("div", { class: "bar-row" }, ...chooser), body);
  }

  private zoom(branch: Branch | undefined): void {
    if (!branch) return;
    const hadFocus = this.below.matches(":focus-within");
    this.zoomed = this.cursor = branch;
    this.drawn.clear();
    for (let above = branch.parent; above; above = above.parent) this.box(above, 0, 1).classList.add("above");
    let deepest = 0;
    const place = (each: Branch, left: number, width: number) => {
      this.box(each, left, width);
      deepest = Math.max(deepest, each.depth);
      for (const child of each.children) {
        const part = child.tally.value / branch.tally.value;
        if (part >= NARROWEST) place(child, left, part);
        left += part;
      }
    };
    place(branch, 0, 1);
    this.graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    this.graph.replaceChildren(...this.drawn.values());
    this.list(branch);
    this.update(false);
    if (hadFocus) this.graph.focus({ preventScroll: true });
  }

  private list(branch: Branch): void {
    const bars = (branch.children.length ? branch.children : [branch]).map((child) => ({
      label: child.path ?? child.label,
      detail: this.owners.layers[child.node ?? -1]?.kind.replace(/^unknown$/, ""),
      tally: child.tally,
      isUnknown: child.isUnknown && !branch.isUnknown,
      choose: () => {
        if (child.children.length) this.zoom(child);
        this.choose(child);
      },
      isSelected: () => this.isSelected(child),
    }));
    const title = `In ${branch.path ?? branch.label}`;
    this.bars = new Bars(title, this.measure, bars, LISTED);
    this.below.replaceChildren(h("h3", {}, title), this.bars.element);
  }

  private box(branch: Branch, left: number, width: number): HTMLElement {
    const { measure, owners } = this;
    const layer = owners.layers[branch.node ?? -1];
    const figure = measure.text(branch.tally);
    const title = `${layer?.name ?? branch.path ?? branch.label}\n${figure}, ${percent(branch.tally.value, measure.total)}`;
    const heat = layer ? 0.3 + (0.7 * branch.tally.value) / measure.largest : 0;
    const box = h(
      "div",
      {
        id: `flame-${this.drawn.size}`,
        role: "treeitem",
        "aria-level": branch.depth + 1,
        "aria-label": title,
        class: branch.isUnknown ? "unknown" : layer ? "leaf" : "",
        style: `top: ${branch.depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%; --heat: ${heat}`,
        title,
        onclick: ({ detail }: MouseEvent) => detail < 2 && this.choose((this.clicked = branch)),
      },
      h("div", {}, h("span", {}, branch.label), h("small", {}, figure)),
    );
    this.drawn.set(branch, box);
    return box;
  }

  private beside(step: number): Branch | undefined {
    const row = [...this.drawn.keys()].filter((each) => each.depth === this.cursor.depth);
    return row[row.indexOf(this.cursor) + step];
  }

  private choose(branch: Branch | undefined): void {
    if (!branch) return;
    if (branch.depth < this.zoomed.depth) this.zoom(branch);
    const { path, node, children, label, parent } = (this.cursor = branch);
    const [stage, nodes] = [this.owners.engine.name, children.flatMap((child) => child.node ?? [])];
    if (path) this.host.pick({ kind: "module", path }, this);
    else if (node !== undefined) this.host.pick({ kind: "node", stage, node }, this);
    else this.host.pick(parent && nodes.length ? { kind: "nodes", stage, nodes, title: label } : null, this);
  }

  private isSelected({ path, node }: Branch): boolean {
    const { selection } = this.host;
    if (selection.pick?.kind === "module") return path === selection.pick.path;
    return node !== undefined && selection.nodes(this.owners.engine).has(node);
  }

  update(scroll: boolean): void {
    if (scroll && !this.isSelected(this.cursor)) {
      this.cursor = [...this.drawn.keys()].find((each) => this.isSelected(each)) ?? this.zoomed;
    }
    for (const [branch, box] of this.drawn) {
      setSelected(box, this.isSelected(branch));
      box.classList.toggle("cursor", branch === this.cursor);
    }
    this.graph.setAttribute("aria-activedescendant", this.drawn.get(this.cursor)?.id ?? "");
    this.bars.update();
  }
}
