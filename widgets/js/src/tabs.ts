// The pipeline: one tab for the checks and one for each stage, with its size and its share of the selection.

import { arrows, h, setSelected } from "./dom";
import { type Stage, stageTitle } from "./report";
import type { Host } from "./feature";

export const CHECKS = "checks";

const STATUS = { waiting: "not built", building: "building", failed: "✗ failed", skipped: "–" };

function size(stage: Stage): string {
  if (stage.status !== "ready") return STATUS[stage.status];
  return stage.nodes.filter((node) => node.role !== "input").length.toLocaleString("en");
}

export class Tabs {
  readonly element = h("div", { class: "tabs", role: "tablist", "aria-label": "Stages" });
  private readonly tabs = new Map<string, { tab: HTMLElement; badge: HTMLElement; selected: () => number }>();

  constructor(
    host: Host,
    private readonly open: (name: string) => void,
  ) {
    const { checks, stages } = host.report;
    const failed = checks.filter((check) => !check.passed).length;
    const checked = () => checks.filter((check) => host.selection.calls.has(check.call)).length;
    this.add(
      CHECKS,
      CHECKS,
      failed ? `✗ ${failed} failed` : checks.length.toLocaleString("en"),
      failed ? "failed" : "",
      checked,
    );
    for (const stage of stages) {
      const isIdle = stage.name.includes(":") && stage.rules && !Object.keys(stage.rules).length;
      const style = `${stage.status} ${stage.name.includes(":") ? "pass" : ""} ${isIdle ? "idle" : ""}`;
      this.add(stage.name, stageTitle(stage), size(stage), style, () => host.selection.nodes(stage).size);
    }
  }

  private add(name: string, title: string, figure: string, style: string, selected: () => number): void {
    const move = (step: number) => {
      const names = [...this.tabs.keys()];
      const next = names[(names.indexOf(name) + step + names.length) % names.length];
      this.open(next);
      this.tabs.get(next)?.tab.focus();
    };
    const badge = h("span", { class: "badge", title: "Selected in this stage" });
    const handlers = { onclick: () => this.open(name), onkeydown: arrows(move, "ArrowLeft", "ArrowRight") };
    const tab = h(
      "button",
      {
        class: `tab ${style}`,
        role: "tab",
        "data-stage": name,
        "aria-label": name,
        title: `${name}: ${figure}`,
        ...handlers,
      },
      h("span", { class: "name" }, title),
      h("span", { class: "figure" }, h("span", {}, figure), badge),
    );
    this.tabs.set(name, { tab, badge, selected });
    this.element.append(tab);
  }

  update(current: string): void {
    for (const [name, { tab, badge, selected }] of this.tabs) {
      setSelected(tab, name === current);
      tab.tabIndex = name === current ? 0 : -1;
      badge.textContent = String(selected() || "");
    }
  }
}
