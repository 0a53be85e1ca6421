// Elements are only ever built from text nodes and attributes, so users' text cannot become markup.

type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;
export type Child = Node | string | false | undefined;

/** Puts a visible sign in place of each character that SVG forbids, or that would reorder the text around it. */
export function printable(text: string): string {
  return text.replace(/[\0-\b\v-\x1f\x7f\u202a-\u202e\u2066-\u2069\ufffe\uffff\p{Surrogate}]/gu, (character) =>
    character < " " ? String.fromCharCode(0x2400 + character.charCodeAt(0)) : "\ufffd",
  );
}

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

/** Keys pressed with a modifier are the notebook's and the browser's. */
export function isChord(event: KeyboardEvent): boolean {
  return event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
}

/** A key handler that calls `move` with -1 for the key `back` and with 1 for `forth`. */
export function arrows(move: (step: number) => void, back = "ArrowUp", forth = "ArrowDown") {
  return (event: KeyboardEvent) => {
    if ((event.key !== back && event.key !== forth) || isChord(event)) return;
    event.preventDefault();
    event.stopPropagation();
    move(event.key === back ? -1 : 1);
  };
}

/** Ends the present task, so that the page can paint and take input. */
export function breathe(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}

/** With commas between the thousands. `toLocaleString` would cost the first picture 40 ms, to load the locale. */
export function grouped(number: number): string {
  return String(number).replace(/(?<!\.\d*)\B(?=(\d{3})+\b)/g, ",");
}

export function count(number: number, noun: string): string {
  return `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function shorten(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** A key handler for the keys that `actions` names. */
export function keys(actions: Record<string, (event: KeyboardEvent) => void>) {
  return (event: KeyboardEvent) => {
    if (!Object.hasOwn(actions, event.key) || isChord(event)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](event);
  };
}

/** Calls `move` for each movement of the pointer until its button is released. */
export function drag(start: PointerEvent, move: (event: PointerEvent) => void): void {
  const element = start.currentTarget as HTMLElement;
  element.setPointerCapture(start.pointerId);
  element.onpointermove = move;
  element.onlostpointercapture = () => (element.onpointermove = null);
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

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
