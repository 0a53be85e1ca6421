// A stage as a graph, in a box that scrolls like any other.

import { arrows, count, h, reveal, setSelected, shorten, svg } from "../dom";
import type { Stage } from "../report";
import type { Host, View } from "../feature";
import type { Layout, Layouter, Rect } from "./layout";
import { type Group, type Member, nodesOf, Outline, type Scene } from "./outline";

const SMALL = 24;
const PADDING = 16;
const LINE = 14;
const CHARACTER_WIDTHS = [7.3, 6.1]; // of a box's title, and of its other lines

export class GraphView implements View {
  readonly element: HTMLElement;
  private readonly canvas = svg("svg", { role: "listbox" });
  private readonly scroller: HTMLElement;
  private readonly toggle: HTMLInputElement;
  private readonly drawn = new Map<Member, SVGElement>();
  private edges: [Member, Member, SVGElement][] = [];
  private outline: Outline;
  private size = { width: 0, height: 0 };
  private zoom = 0;
  private turn = 0;

  constructor(
    private readonly host: Host,
    private readonly stage: Stage,
    private readonly layouter: Layouter,
  ) {
    this.toggle = h("input", { type: "checkbox", onchange: () => this.rebuild() });
    this.toggle.checked = stage.nodes.length <= SMALL;
    this.outline = new Outline(stage, this.toggle.checked);
    this.canvas.setAttribute("aria-label", stage.name);
    const handlers = {
      onkeydown: arrows((step) => this.move(step)),
      onwheel: (event: WheelEvent) => this.wheel(event),
      onpointerdown: (event: PointerEvent) => this.drag(event),
    };
    this.scroller = h("div", { class: "canvas scroll", tabindex: 0, ...handlers }, this.canvas);
    const button = (label: string, title: string, zoom: () => number) =>
      h("button", { title, "aria-label": title, onclick: () => this.setZoom(zoom()) }, label);
    const hasExtras = stage.nodes.some((node) => node.role === "constant" || node.role === "shape");
    const controls = h(
      "div",
      { class: "controls" },
      hasExtras && h("label", {}, this.toggle, "constants and shapes"),
      button("−", "Zoom out", () => this.zoom / 1.25),
      button("+", "Zoom in", () => this.zoom * 1.25),
      button("Fit", "Fit the whole graph", () => this.fitting()),
    );
    this.element = h("div", { class: "graph" }, this.scroller, controls);
    void this.draw();
  }

  private rebuild(): void {
    this.outline = new Outline(this.stage, this.toggle.checked);
    const first = this.first();
    if (first !== undefined) this.outline.expose(first);
    void this.draw(first);
  }

  /** The node that best stands for the selection. */
  private first(): number | undefined {
    const shown = new Set(this.outline.root.nodes);
    return this.host.selection.ranked(this.stage).find((node) => shown.has(node));
  }

  private lines(box: Member, scene: Scene): string[] {
    const title = (each: Member) => (typeof each === "number" ? this.stage.nodes[each].label : each.label);
    const far = scene.stubs.get(box)?.map(title).join(", ");
    const stub = far ? [`also from ${far}`] : [];
    if (typeof box !== "number")
      return [`▸ ${box.label}`, count(box.nodes.length, "op"), ...stub].map((line) => shorten(line, 40));
    const { label, types, inferred } = this.stage.nodes[box];
    const isOutput = this.stage.outputs.some(([node]) => node === box);
    const type = types.length > 1 ? `${types[0]} +${types.length - 1}` : types.join();
    const remarks = [this.outline.alone.get(box), inferred && "inferred link", isOutput && "output"]
      .filter(Boolean)
      .join(" · ");
    return [label, type, ...stub, remarks].filter(Boolean).map((line, index) => shorten(line, index ? 44 : 34));
  }

  private async draw(focus?: Member): Promise<void> {
    const [turn, scene] = [++this.turn, this.outline.scene()];
    const lines = new Map(scene.boxes.map((box) => [box, this.lines(box, scene)]));
    const sizeOf = (box: Member) => {
      const texts = lines.get(box) ?? [];
      const widths = texts.map((text, index) => text.length * CHARACTER_WIDTHS[Math.min(index, 1)]);
      return { width: Math.max(...widths, 24) + 20, height: texts.length * LINE + 11 };
    };
    try {
      const layout = await this.layouter.layout(this.outline, scene, sizeOf);
      if (turn === this.turn) this.paint(layout, lines, focus);
    } catch (error) {
      this.scroller.replaceChildren(
        h("p", { class: "absent" }, `The graph could not be laid out (${error}). Its text is complete.`),
      );
    }
  }

  private paint(layout: Layout, lines: Map<Member, string[]>, focus?: Member): void {
    this.drawn.clear();
    this.edges = layout.edges.map(({ from, to, path }) => [from, to, svg("path", { class: "edge", d: path })]);
    const arrow = {
      id: "arrow",
      viewBox: "0 0 6 6",
      refX: 6,
      refY: 3,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    };
    this.canvas.replaceChildren(
      svg("marker", { ...arrow, markerUnits: "userSpaceOnUse" }, svg("path", { d: "M0,0 L6,3 L0,6 Z" })),
      ...[...layout.frames].map(([group, rect]) => this.frame(group, rect)),
      ...this.edges.map((edge) => edge[2]),
      ...[...layout.boxes].map(([box, rect]) => this.box(box, rect, lines.get(box) ?? [])),
    );
    this.size = { width: layout.width + 2 * PADDING, height: layout.height + 2 * PADDING };
    this.canvas.setAttribute("viewBox", `${-PADDING} ${-PADDING} ${this.size.width} ${this.size.height}`);
    const isFirst = !this.zoom;
    this.zoom ||= this.fitting() >= 0.8 ? this.fitting() : Math.max(0.8, this.fitting(Infinity));
    this.resize();
    if (isFirst) this.scroller.scrollLeft = (this.scroller.scrollWidth - this.scroller.clientWidth) / 2;
    this.highlight();
    const target = focus ?? this.first();
    if (target !== undefined) reveal(this.scroller, this.drawn.get(target), true);
  }

  private toggler(group: Group, isOpen: boolean) {
    const onclick = () => {
      this.outline.toggle(group);
      void this.draw(group).then(() => this.drawn.get(group)?.focus({ preventScroll: true }));
    };
    const onkeydown = (event: KeyboardEvent) => event.key === "Enter" && onclick();
    return { "data-group": group.path, "aria-expanded": isOpen, tabindex: 0, onclick, onkeydown };
  }

  private frame(group: Group, { x, y, width, height }: Rect): SVGElement {
    const label = svg(
      "text",
      { x: x + 8, y: y + 15, role: "button", ...this.toggler(group, true) },
      `▾ ${shorten(group.label, 30)}`,
    );
    this.drawn.set(group, label);
    return svg("g", { class: "frame" }, svg("rect", { x, y, width, height, rx: 7 }), label);
  }

  private box(box: Member, { x, y, width, height }: Rect, lines: string[]): SVGElement {
    const node = typeof box === "number" ? this.stage.nodes[box] : undefined;
    const attributes =
      typeof box === "number"
        ? {
            "data-node": node?.name,
            onclick: () => this.host.pick({ kind: "node", stage: this.stage.name, node: box }),
          }
        : this.toggler(box, false);
    const element = svg(
      "g",
      {
        class: `box ${node?.role ?? "group"} ${node?.inferred ? "inferred" : ""}`,
        role: "option",
        transform: `translate(${x} ${y})`,
        ...attributes,
      },
      svg(
        "title",
        {},
        node
          ? [`${node.name} (${node.kind})`, node.reason && `To ${node.reason}.`].filter(Boolean).join("\n")
          : "Click to open",
      ),
      svg("rect", { width, height, rx: node?.role === "input" ? 14 : 5 }),
      ...lines.map((line, index) =>
        svg("text", { class: index ? "detail" : "title", x: width / 2, y: 16 + index * LINE }, line),
      ),
    );
    this.drawn.set(box, element);
    return element;
  }

  private highlight(): void {
    const nodes = this.host.selection.nodes(this.stage);
    const selected = new Set<Member>();
    for (const [member, element] of this.drawn) {
      if (this.outline.isOpen(member)) continue;
      if (nodesOf(member).some((node) => nodes.has(node))) selected.add(member);
      setSelected(element, selected.has(member));
    }
    for (const [from, to, path] of this.edges) path.classList.toggle("lit", selected.has(from) || selected.has(to));
  }

  update(scroll: boolean): void {
    this.highlight();
    if (!scroll) return;
    const first = this.first();
    if (first === undefined) {
      const isHidden = this.host.selection.nodes(this.stage).size > 0 && !this.toggle.checked;
      this.toggle.checked ||= isHidden;
      if (isHidden) this.rebuild();
    } else if (this.outline.expose(first)) void this.draw(first);
    else reveal(this.scroller, this.drawn.get(first), true);
  }

  private move(step: number): void {
    const nodes = this.outline.root.nodes;
    const node = nodes[nodes.indexOf(this.first() ?? -1) + step];
    if (node === undefined) return;
    this.host.pick({ kind: "node", stage: this.stage.name, node });
    this.update(true);
  }

  private fitting(height = this.scroller.clientHeight): number {
    return Math.min(1, (this.scroller.clientWidth - 2) / this.size.width, (height - 2) / this.size.height);
  }

  private resize(): void {
    this.canvas.setAttribute("width", String(this.size.width * this.zoom));
    this.canvas.setAttribute("height", String(this.size.height * this.zoom));
  }

  /** Keeps what is under the given point of the window, by default the middle of the view, where it is. */
  private setZoom(zoom: number, at?: { x: number; y: number }): void {
    const [view, before] = [this.scroller.getBoundingClientRect(), this.canvas.getBoundingClientRect()];
    const { x, y } = at ?? { x: view.x + view.width / 2, y: view.y + view.height / 2 };
    this.zoom = Math.min(2.5, Math.max(0.02, zoom));
    this.resize();
    const after = this.canvas.getBoundingClientRect();
    this.scroller.scrollLeft += after.x + ((x - before.x) / before.width) * after.width - x;
    this.scroller.scrollTop += after.y + ((y - before.y) / before.height) * after.height - y;
  }

  private wheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.setZoom(this.zoom * Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 120), event);
  }

  private drag(event: PointerEvent): void {
    const { scroller } = this;
    const isOnScrollbar =
      event.target === scroller && (event.offsetX > scroller.clientWidth || event.offsetY > scroller.clientHeight);
    if (
      event.button ||
      event.pointerType !== "mouse" ||
      isOnScrollbar ||
      (event.target as Element).closest(".box, [role=button]")
    )
      return;
    scroller.setPointerCapture(event.pointerId);
    scroller.onpointermove = ({ movementX, movementY }) => scroller.scrollBy(-movementX, -movementY);
    scroller.onlostpointercapture = () => (scroller.onpointermove = null);
  }
}
