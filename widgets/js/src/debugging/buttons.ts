import { h, svg } from "../dom";

const PATHS = {
  back: "M4 3v10M12 3.5 6.5 8l5.5 4.5z",
  forward: "M12 3v10M4 3.5 9.5 8 4 12.5z",
  into: "M8 2v7.5M5 6.5l3 3 3-3M7 13.5h2",
  out: "M8 10V2.5M5 5.5l3-3 3 3M7 13.5h2",
  run: "M2 3.5 7.5 8 2 12.5zM8.5 3.5 14 8l-5.5 4.5z",
  lower: "M2 3h5M2 8h5M2 13h5M12 3v10M9.5 10.5 12 13l2.5-2.5",
  raise: "M2 3h5M2 8h5M2 13h5M12 13V3M9.5 5.5 12 3l2.5 2.5",
  previous: "M10 4 6 8l4 4",
  next: "M6 4l4 4-4 4",
};

/** Like `icon`, with the debugger's pictures. `key` is its shortcut. */
export function button(name: keyof typeof PATHS, label: string, onclick: () => unknown, key?: string) {
  const picture = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
  const title = key ? `${label}   ${key}` : label;
  return h("button", { class: "icon", title, "aria-label": label, "aria-keyshortcuts": key, onclick }, picture);
}

export function action(label: string, onclick: (event: MouseEvent) => unknown): HTMLButtonElement {
  return h("button", { class: "dbg-action", onclick }, label);
}

/** Redraws an element, and gives the focus back to the control of the same name. */
export function redraw(element: HTMLElement, ...children: (Node | string | false | undefined)[]): void {
  const name = (each: Element) => each.getAttribute("aria-label") ?? each.textContent;
  const focused = element.querySelector(":focus");
  element.replaceChildren(...h("div", {}, ...children).childNodes);
  if (!focused) return;
  const controls = [...element.querySelectorAll<HTMLElement>("button, input, select, [tabindex]")];
  const fallback = element.closest<HTMLElement>("[tabindex]") ?? controls[0];
  (controls.find((each) => name(each) === name(focused)) ?? fallback)?.focus({ preventScroll: true });
}
