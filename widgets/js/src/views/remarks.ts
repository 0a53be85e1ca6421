// What is said under lines of the source: the error, the findings, and whatever the features add.

import { h, prose } from "../base/dom";
import { expandable } from "../kit/chips";
import type { Host, LineRemark } from "../kit/feature";
import { failureOf } from "../report/report";

const MOST_UNDER_A_LINE = 2;

export function remarksOf({ report, features }: Host): LineRemark[] {
  const [error, { findings }] = [failureOf(report), report];
  const all = findings.map(({ kind, severity, message, stack: [frame] }) => {
    return { frame, tone: severity, title: kind, message };
  });
  const isSaid = all.some(({ tone, frame }) => tone === "error" && frame === error?.stack[0]);
  if (error && !isSaid) all.unshift({ frame: error.stack[0], tone: "error", title: "error", message: error.message });
  return [...all, ...features.remarks].filter(({ frame }) => report.frames[frame]);
}

/** A line that ran many times may have the same said of each run, which is shown once. */
export function remarkList(remarks: LineRemark[]): HTMLElement {
  const distinct = new Map(remarks.map((remark) => [`${remark.title}\n${remark.message}`, remark]));
  const boxes = expandable([...distinct.values()], MOST_UNDER_A_LINE, ({ tone, title, message }) => {
    const text = h("p", {}, h("b", {}, title), " ", ...prose(message));
    const box: HTMLElement = h("div", { class: `remark ${tone}`, onclick: () => box.classList.add("whole") }, text);
    return box;
  });
  return h("div", { class: "remarks" }, ...boxes);
}
