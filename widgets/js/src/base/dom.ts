// Elements are only ever built from text nodes and attributes, so users' text cannot become markup.

import { printable } from "./text";

type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;
export type Child = Node | string | false | undefined;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value as EventListener);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(typeof child === "string" ? printable(child) : child);
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function hint(...children: Child[]): HTMLElement {
  return h("span", { class: "hint" }, ...children);
}

/** Like `replaceChildren`, for children as `h` takes them. */
export function setChildren(element: Element, ...children: Child[]): void {
  element.replaceChildren();
  fill(element, {}, children);
}

/** Like `replaceChildren`, but a child that stays is not taken out, so it keeps the focus. */
export function updateChildren(parent: Element, children: Element[]): void {
  for (const old of Array.from(parent.children)) if (!children.includes(old)) old.remove();
  children.forEach((child, index) => {
    if (child.parentNode !== parent) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/** A message, with what it has between backticks as code. */
export function prose(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}

export function setSelected(element: Element, selected: boolean): void {
  if (element.getAttribute("aria-selected") !== String(selected)) element.setAttribute("aria-selected", `${selected}`);
}

/** Centres `element` in `scroller` unless it is in view. Unlike scrollIntoView, it leaves the notebook where it is. */
export function reveal(scroller: HTMLElement, element: Element | undefined, sideways = false): void {
  if (!element) return;
  const [outer, inner] = [scroller.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top + 24 || inner.bottom > outer.bottom - 12) {
    scroller.scrollTop += inner.top - outer.top - Math.max(24, (outer.height - inner.height) / 2);
  }
  if (sideways && (inner.left < outer.left || inner.right > outer.right - 12)) {
    scroller.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
  }
}

/** Ends the present task, so that the page can paint and take input. */
export function breathe(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}

/** Resolves once the next frame has been painted. */
export function painted(): Promise<void> {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/** Calls `move` for the press, and then for each movement of the pointer until its button is released. */
export function drag(start: PointerEvent, move: (event: PointerEvent) => void): void {
  const element = start.currentTarget as HTMLElement;
  element.setPointerCapture(start.pointerId);
  element.onpointermove = move;
  element.onlostpointercapture = () => (element.onpointermove = null);
  move(start);
}

export function download(name: string, type: string, content: string): void {
  const url = URL.createObjectURL(new Blob([content], { type }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

/** A row of buttons of which one is pressed. */
export function choice<T extends string>(label: string, options: T[], chosen: T, choose: (option: T) => void) {
  const buttons = options.map((option) => {
    const onclick = () => {
      buttons.forEach((button, index) => button.setAttribute("aria-pressed", String(options[index] === option)));
      choose(option);
    };
    return h("button", { "aria-pressed": option === chosen, onclick }, option);
  });
  return h("div", { class: "switch", role: "group", "aria-label": label }, ...buttons);
}
