// The tree of modules, with the size of each.

import { getOrMake } from "../base/caches";
import { h, reveal, setSelected } from "../base/dom";
import { keys } from "../base/keys";
import { grouped } from "../base/text";
import type { Host, Overlay, View } from "../kit/feature";
import { heatCell } from "../kit/heat";
import { LazyRows } from "../kit/lazy";
import { callOf } from "../report/origins";
import { steps } from "../report/report";

const ROW_HEIGHT = 21;
const OPEN_AT_FIRST = 40;

interface Module {
  path: string;
  label: string;
  depth: number;
  nodes: number[];
  children: Module[];
  parent?: Module;
}

export class ModulesView implements View {
  readonly element: HTMLElement;
  private readonly lazy: LazyRows;
  private readonly root: Module = { path: "", label: "", depth: -1, nodes: [], children: [] };
  private readonly modules = new Map<string, Module>();
  private readonly open = new Set([this.root]);
  private readonly drawn = new Map<Module, HTMLElement>();
  private shown: Module[] = [];
  private overlay?: Overlay;

  constructor(private readonly host: Host) {
    const { report } = host;
    const { name, nodes } = report.stages[0];
    nodes.forEach(({ module, origins }, node) => {
      // With no model, the first stage is the engine, and one of its layers may belong to several modules.
      const shared = name === "engine" ? origins.map((origin) => callOf(report, origin).module) : [];
      for (const path of [module, ...shared]) {
        let parent = this.root;
        for (const label of steps(path)) {
          parent = this.child(parent, label);
          if (parent.nodes.at(-1) !== node) parent.nodes.push(node);
        }
      }
    });
    for (let level = this.root.children, rows = level.length; level.length;) {
      const below = level.flatMap((module) => module.children);
      if ((rows += below.length) > OPEN_AT_FIRST) break;
      for (const module of level) this.open.add(module);
      level = below;
    }
    const onkeydown = keys({
      ArrowUp: () => this.move(-1),
      ArrowDown: () => this.move(1),
      ArrowRight: () => this.toggle(this.current(), true),
      ArrowLeft: () => {
        const module = this.current();
        if (module?.children.length && this.open.has(module)) this.toggle(module, false);
        else if (module?.parent?.path) host.pick({ kind: "module", path: module.parent.path });
      },
    });
    this.element = h("div", { class: "modules scroll", role: "tree", "aria-label": "Modules", tabindex: 0, onkeydown });
    this.lazy = new LazyRows(this.element, ROW_HEIGHT, () => this.update(false));
    this.draw();
  }

  private child(parent: Module, label: string): Module {
    const path = parent.path ? `${parent.path}.${label}` : label;
    return getOrMake(this.modules, path, () => {
      const module = { path, label, depth: parent.depth + 1, nodes: [], children: [], parent };
      parent.children.push(module);
      return module;
    });
  }

  private current(): Module | undefined {
    const { pick, picked } = this.host.selection;
    const path = pick?.kind === "module" ? pick.path : picked?.stage.nodes[picked.nodes[0]]?.module;
    return this.modules.get(path ?? "");
  }

  private move(step: number): void {
    const module = this.shown[this.shown.indexOf(this.current() as Module) + step];
    if (module) this.host.pick({ kind: "module", path: module.path });
  }

  private toggle(module: Module | undefined, isOpen: boolean): void {
    if (!module) return;
    if (isOpen) this.open.add(module);
    else this.open.delete(module);
    this.draw();
    this.update(false);
  }

  private row(module: Module): HTMLElement {
    const { host, overlay } = this;
    const isOpen = module.children.length ? this.open.has(module) : undefined;
    const toggle = (event: Event) => {
      event.stopPropagation();
      this.toggle(module, !isOpen);
    };
    const onclick = () => host.pick({ kind: "module", path: module.path }, this);
    const arrow = isOpen !== undefined && (isOpen ? "▾" : "▸");
    const heat = overlay?.module ? overlay.module(module.path) : overlay?.nodes(host.report.stages[0], module.nodes);
    const item = { role: "treeitem", "aria-level": module.depth + 1, "aria-expanded": isOpen };
    const element = h(
      "div",
      { class: "module", ...item, title: module.path, onclick },
      h("span", { class: "twisty", style: `--depth: ${module.depth}`, onclick: toggle }, arrow),
      h("code", {}, module.label),
      h("span", { class: "hint ops", title: "Ops" }, grouped(module.nodes.length)),
      overlay && heatCell(heat),
    );
    this.drawn.set(module, element);
    return element;
  }

  private draw(): void {
    const below = (module: Module): Module[] =>
      this.open.has(module) ? module.children.flatMap((each) => [each, ...below(each)]) : [];
    this.shown = below(this.root);
    this.overlay = this.host.overlay;
    this.drawn.clear();
    this.element.replaceChildren(...this.lazy.list(this.shown, (module) => this.row(module)));
  }

  update(scroll: boolean): void {
    const current = this.current();
    const opened = this.open.size;
    for (let module = current?.parent; scroll && module; module = module.parent) this.open.add(module);
    if (this.open.size > opened || this.overlay !== this.host.overlay) this.draw();
    if (scroll && current) this.lazy.ensure(this.shown.indexOf(current));
    const selected = this.host.selection.nodes(this.host.report.stages[0]);
    for (const [module, element] of this.drawn) {
      setSelected(element, module === current);
      element.classList.toggle("caller", selected.size > 0 && module.nodes.some((node) => selected.has(node)));
    }
    if (scroll && current) reveal(this.element, this.drawn.get(current));
  }

  dispose(): void {
    this.lazy.clear();
  }
}
