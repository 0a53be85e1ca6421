import { h } from "../base/dom";
import { clamp } from "../base/totalling";
import type { Heat } from "./feature";

export function heatStyle(heat: Heat | undefined): string {
  const level = `--heat: ${clamp(heat?.level ?? 0, 0, 1).toFixed(3)}`;
  return heat?.color ? `${level}; --hot: ${heat.color}` : level;
}

/** A cell of a gutter. Its text says what its colour does. */
export function heatCell(heat: Heat | undefined): HTMLElement {
  return h("span", { class: "heat", style: heatStyle(heat), title: heat?.text }, heat?.text);
}
