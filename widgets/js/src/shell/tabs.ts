// The pipeline strip, with each stage's size and its share of the selection, and the tabs of the panels.

import { getOrMake } from "../base/caches";
import { h, setSelected, updateChildren } from "../base/dom";
import { arrows } from "../base/keys";
import { grouped } from "../base/text";
import { CHECKS, OVERVIEW } from "../kit/feature";
import { isPass, type Stage, stageTitle } from "../report/report";
import type { Shell } from "./shell";

const STATUS = { waiting: "…", building: "building", cancelled: "cancelled", failed: "✗ failed", skipped: "–" };

interface Tab {
  element: HTMLElement;
  figure: HTMLElement;
  badge: HTMLElement;
  /** How many of the selected things it has. */
  selected?(): number;
}

export function isIdle(stage: Stage): boolean {
  return isPass(stage) && !!stage.rules && !Object.keys(stage.rules).length;
}

export class Tabs {
  readonly stages = h("div", { class: "pipeline", role: "tablist", "aria-label": "Stages" });
  readonly panels = h("div", { class: "panel-tabs", role: "tablist", "aria-label": "Panels" });
  private readonly tabs = new Map<string, Tab>();

  constructor(private readonly host: Shell) {}

  /** Tabs are kept from one report to the next, so that the focus is too. */
  refresh(): void {
    const { host } = this;
    const { checks, stages } = host.report;
    const largest = Math.max(1, ...stages.map((stage) => stage.size));
    const stageTabs = stages.map((stage) => {
      const { name, status, size } = stage;
      const figure = status === "ready" || status === "loading" ? grouped(size) : STATUS[status];
      const style = `${status} ${isPass(stage) ? "pass" : ""} ${isIdle(stage) ? "idle" : ""}`;
      const tab = this.set(name, stageTitle(stage), figure, style, () => host.selection.list(stage).length);
      tab.title = `${stage.summary}${isIdle(stage) ? " It changed nothing." : ""}\nShift-click to open it alongside.`;
      tab.style.setProperty("--share", String(size / largest));
      return tab;
    });
    const panelTabs = [this.set(OVERVIEW, OVERVIEW, "", "")];
    if (checks.length) {
      const failed = checks.filter((check) => !check.passed).length;
      const figure = failed ? `✗ ${failed} failed` : grouped(checks.length);
      const selected = () => checks.filter((check) => host.selection.calls.has(check.call)).length;
      panelTabs.push(this.set(CHECKS, CHECKS, figure, failed ? "failed" : "", selected));
    }
    for (const { name, figure, hasFailed } of host.features.panels) {
      panelTabs.push(this.set(name, name, figure, hasFailed ? "failed" : ""));
    }
    updateChildren(this.stages, stageTabs);
    updateChildren(this.panels, panelTabs);
  }

  private set(name: string, title: string, figure: string, style: string, selected?: () => number): HTMLElement {
    const tab = getOrMake(this.tabs, name, () => this.create(name, title));
    tab.element.className = `tab ${style}`;
    tab.figure.textContent = figure;
    tab.selected = selected;
    return tab.element;
  }

  private create(name: string, title: string): Tab {
    const move = (step: number) => {
      const tabs = [...(element.parentElement?.children ?? [])] as HTMLElement[];
      const next = tabs[(tabs.indexOf(element) + step + tabs.length) % tabs.length];
      next.click();
      next.focus();
    };
    const onclick = (event: MouseEvent) => (event.shiftKey ? this.host.split(name) : this.host.open(name));
    const onkeydown = arrows(move, "ArrowLeft", "ArrowRight");
    const attributes = { role: "tab", "data-stage": name, "aria-label": name, onclick, onkeydown };
    const figure = h("span", { class: "figure" });
    const badge = h("span", { class: "badge", title: "Selected here" });
    const element: HTMLElement = h("button", attributes, h("span", { class: "name" }, title), figure, badge);
    return { element, figure, badge };
  }

  update(): void {
    const open = this.host.panes.map((pane) => pane.tab);
    for (const [name, { element, badge, selected }] of this.tabs) {
      setSelected(element, open.includes(name));
      element.classList.toggle("active", this.host.active.tab === name);
      const chosen = this.host.selection.pick && selected?.();
      const text = chosen ? grouped(chosen) : "";
      if (badge.textContent !== text) badge.textContent = text;
    }
    for (const list of [this.stages, this.panels]) {
      const entry = list.querySelector(".active") ?? list.firstElementChild;
      for (const tab of list.children) (tab as HTMLElement).tabIndex = tab === entry ? 0 : -1;
    }
  }
}
