import { type Child, setChildren } from "../base/dom";

/** Redraws an element, and gives the focus back to the control of the same name. */
export function redraw(element: HTMLElement, ...children: Child[]): void {
  const name = (each: Element) => each.getAttribute("aria-label") ?? each.textContent;
  const focused = element.querySelector(":focus");
  setChildren(element, ...children);
  if (!focused) return;
  const controls = [...element.querySelectorAll<HTMLElement>("button, input, select, [tabindex]")];
  const fallback = element.closest<HTMLElement>("[tabindex]") ?? controls[0];
  (controls.find((each) => name(each) === name(focused)) ?? fallback)?.focus({ preventScroll: true });
}
