import { h, svg } from "./dom";

const PATHS = {
  split: "M2 3h12v10H2zM8 3v10",
  enlarge: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
  close: "M4 4l8 8M12 4l-8 8",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  plus: "M3 8h10M8 3v10",
  minus: "M3 8h10",
  fit: "M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z",
  save: "M8 2v8M5 7l3 3 3-3M3 13h10",
};

/** A button that shows a picture in place of its label. */
export function icon(name: keyof typeof PATHS, label: string, onclick: () => unknown): HTMLButtonElement {
  const picture = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
  return h("button", { class: "icon", title: label, "aria-label": label, onclick }, picture);
}
