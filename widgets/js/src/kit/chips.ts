// Small buttons that lead to something, and other small parts that several views have.

import { cached, getOrMake } from "../base/caches";
import { type Child, h } from "../base/dom";
import { groupBy } from "../base/lists";
import { grouped } from "../base/text";
import type { Stage } from "../report/report";
import type { Host } from "./feature";

const MOST_OPENED_AT_ONCE = 200;

export function chip(text: string, detail: string | undefined, onclick: () => void, style = ""): HTMLButtonElement {
  const title = [text, detail].filter(Boolean).join("  ");
  const parts = [h("span", {}, text), detail && h("small", {}, detail)];
  return h("button", { class: `chip ${style}`, title, onclick }, ...parts);
}

export function action(label: string, onclick: () => unknown): HTMLButtonElement {
  return h("button", { class: "action", onclick }, label);
}

/** A figure with its label. With `onclick`, it is a button. */
export function tile(value: string, label: string, about?: string, onclick?: () => void): HTMLElement {
  return h(onclick ? "button" : "div", { title: about, onclick }, h("b", {}, value), h("span", {}, label));
}

export function swatch(color: string): HTMLElement {
  return h("i", { class: "swatch", style: `background: ${color}` });
}

/** Shows the first `most` items, and a "+7" button that gives way to the others. */
export function expandable<T>(items: T[], most: number, show: (item: T) => Node): Node[] {
  const rest = items.slice(most);
  const open = () => button.replaceWith(...expandable(rest, MOST_OPENED_AT_ONCE, show));
  const label = `Show ${grouped(Math.min(rest.length, MOST_OPENED_AT_ONCE))} more`;
  const attributes = { class: "expander", title: label, "aria-label": label, onclick: open };
  const button: HTMLElement = h("button", attributes, `+${grouped(rest.length)}`);
  const shown = items.slice(0, most).map((item) => show(item));
  return rest.length ? [...shown, button] : shown;
}

/** For each node, a number that is equal for those that share a chip. A selection may have all of a stage's nodes. */
export const chipKinds = cached(({ nodes }: Stage): Int32Array => {
  const labels = new Map<string, number>();
  const numberOf = (label: string) => getOrMake(labels, label, () => labels.size);
  return new Int32Array(nodes.map(({ label, inferred }) => 2 * numberOf(label) + (inferred ? 1 : 0)));
});

/** A chip for each distinct label among the nodes, which opens their stage. */
export function nodeChips(host: Host, stage: Stage, nodes: number[], most: number, inferred = false): Child[] {
  const isInferred = (index: number) => inferred || !!stage.nodes[index].inferred;
  const kinds = chipKinds(stage);
  const groups = groupBy(nodes, (index) => kinds[index]);
  return expandable([...groups.values()], most, (group) => {
    const [node, { label }] = [group[0], stage.nodes[group[0]]];
    const detail = [group.length > 1 && `×${group.length}`, isInferred(node) && "inferred"].filter(Boolean).join(" ");
    const open = () => {
      host.open(stage.name);
      host.pick(
        group.length > 1
          ? { kind: "nodes", stage: stage.name, nodes: group, title: label }
          : { kind: "node", stage: stage.name, node },
      );
    };
    return chip(label, detail, open, isInferred(node) ? "inferred" : "");
  });
}
