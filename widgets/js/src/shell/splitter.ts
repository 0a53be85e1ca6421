import { drag, h } from "../base/dom";
import { keys } from "../base/keys";
import { clamp } from "../base/totalling";

const KEY_STEP = 32;
const SMALLEST = 80;

/** A bar that resizes `element`, which is its neighbour in a row or a column. Which of the two may change with the width. */
export function splitter(element: HTMLElement): HTMLElement {
  const side = () => (bar.offsetWidth > bar.offsetHeight ? "height" : "width");
  /** It is 1 if the element grows as the bar moves right or down, and else -1. */
  const direction = () => (bar.previousElementSibling === element ? 1 : -1);
  const resize = (size: number) => {
    const most = (element.parentElement?.getBoundingClientRect()[side()] ?? Infinity) - 2 * SMALLEST;
    element.style.flex = `0 1 ${clamp(size, SMALLEST, most)}px`;
  };
  const size = () => element.getBoundingClientRect()[side()];
  const onpointerdown = (start: PointerEvent) => {
    const [before, axis] = [size(), side() === "width" ? "clientX" : "clientY"] as const;
    start.preventDefault();
    drag(start, (event) => resize(before + direction() * (event[axis] - start[axis])));
  };
  const step = (by: number) => () => resize(size() + direction() * by * KEY_STEP);
  const bar: HTMLElement = h("div", {
    class: "splitter",
    role: "separator",
    "aria-label": "Resize",
    tabindex: 0,
    onfocus: () => bar.setAttribute("aria-orientation", side() === "width" ? "vertical" : "horizontal"),
    onpointerdown,
    onkeydown: keys({ ArrowLeft: step(-1), ArrowUp: step(-1), ArrowRight: step(1), ArrowDown: step(1) }),
  });
  return bar;
}
