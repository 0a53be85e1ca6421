// Elements are only ever built from text nodes and attributes, so users' text cannot become markup.

type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;
export type Child = Node | string | false | undefined;

function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value as EventListener);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(tag: K, attributes: Attributes = {}, ...children: Child[]) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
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

/** A key handler that calls `move` with -1 for the key `back` and with 1 for `forth`. */
export function arrows(move: (step: number) => void, back = "ArrowUp", forth = "ArrowDown") {
  return (event: KeyboardEvent) => {
    if (event.key !== back && event.key !== forth) return;
    event.preventDefault();
    event.stopPropagation();
    move(event.key === back ? -1 : 1);
  };
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}
