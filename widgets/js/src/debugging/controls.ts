// The stepping controls. The selection is the cursor, so every view follows a step, and a step can start anywhere.

import { h } from "../base/dom";
import { icon } from "../base/icons";
import { isTyping, keys } from "../base/keys";
import type { Host, View } from "../kit/feature";
import type { Stage } from "../report/report";
import type { Pick } from "../report/selection";
import { Breakpoints } from "./breakpoints";
import { requestSurvey } from "./sections";
import { counterpart, type Cursor, lastOp, modulePath, stopsOf, type Stride, stride } from "./stepping";
import { stageWithFaults } from "./stops";

const STRIDES = { op: "op", line: "line", over: "module" };

export class Controls implements View {
  readonly element: HTMLElement;
  private readonly breakpoints: Breakpoints;
  private readonly strides: HTMLSelectElement;
  private readonly buttons: Record<string, HTMLButtonElement>;
  private root?: Node;
  /** What the last move left that the selection does not say. It holds while `pick` is selected. */
  private last?: { pick: Pick; scope: string[]; followed: number[] };
  /** A run that waits for the stage's faults. */
  private waiting?: { pick: Pick | null; stage: Stage; direction: 1 | -1 };

  constructor(private readonly host: Host) {
    this.breakpoints = new Breakpoints(host, () => this.run(-1));
    const options = Object.entries(STRIDES).map(([value, label]) => h("option", { value }, label));
    const title = "How far a step goes. A step by module goes over a whole module, or else by line.";
    this.strides = h("select", { "aria-label": "Step by", title }, ...options);
    const buttons = (this.buttons = {
      ",": icon("back", "Step back", () => this.step(this.strides.value as Stride, -1), ","),
      ".": icon("forward", "Step forward", () => this.step(this.strides.value as Stride, 1), "."),
      i: icon("into", "Step into the next module", () => this.step("into", 1), "i"),
      o: icon("out", "Step out of this module", () => this.step("out", 1), "o"),
      c: icon("run", "Run to the next breakpoint", () => this.run(1), "c"),
      d: icon("lower", "Step down to the next stage", () => this.cross(1), "d"),
      u: icon("raise", "Step up to the stage before", () => this.cross(-1), "u"),
    });
    const group = (...children: HTMLElement[]) => h("div", {}, ...children);
    this.element = h(
      "div",
      { class: "dbg-controls", role: "group", "aria-label": "Stepping" },
      group(buttons[","], this.strides, buttons["."], buttons.i, buttons.o),
      group(buttons.c, this.breakpoints.element),
      group(buttons.d, buttons.u),
    );
  }

  /** The keys work anywhere in the explorer, and a click on a line's number sets a breakpoint. */
  private listen(root: Node): void {
    const presses = Object.entries(this.buttons).map(([key, each]) => [key, () => each.click()]);
    const press = keys({ ...Object.fromEntries(presses), r: () => this.run(-1), b: () => this.breakpoints.toggle() });
    const onkeydown = (event: Event) => {
      const isChoosing = event.target instanceof HTMLSelectElement && event.target !== this.strides;
      if (!isTyping(event) && !isChoosing) press(event as KeyboardEvent);
    };
    const onclick = (event: Event) => {
      const row = (event.target as Element).closest(".linked[data-source] > .number")?.parentElement;
      if (!row) return;
      event.stopPropagation();
      this.breakpoints.toggle({ kind: "line", source: Number(row.dataset.source), line: Number(row.dataset.line) });
    };
    root.addEventListener("keydown", onkeydown);
    root.addEventListener("click", onclick, { capture: true });
    this.root = root;
  }

  private get remembered() {
    return this.last?.pick === this.host.selection.pick ? this.last : undefined;
  }

  /** For a line that ran several times, it is at the end of the last. */
  private cursor(stage: Stage): Cursor {
    const node = lastOp(stage, this.host.selection.list(stage));
    const isOurs = this.host.selection.picked?.stage === stage;
    return { node, scope: (isOurs && this.remembered?.scope) || modulePath(stage, node) };
  }

  private go(stage: Stage, node: number, scope = modulePath(stage, node), followed = stage.nodes[node].origins): void {
    const pick: Pick = { kind: "node", stage: stage.name, node };
    this.last = { pick, scope, followed };
    this.host.pick(pick);
  }

  private step(by: Stride, direction: 1 | -1): void {
    const { report, stage } = this.host;
    const to = stride(report, stage, this.cursor(stage), by, direction);
    if (to) this.go(stage, to.node, to.scope);
  }

  /** With no breakpoint ahead, it runs to the end. */
  private run(direction: 1 | -1): void {
    const { stage, selection } = this.host;
    if (this.breakpoints.stopsAtFaults && requestSurvey(this.host, stageWithFaults(this.host.report, stage), true)) {
      this.waiting = { pick: selection.pick, stage, direction };
      return this.update();
    }
    // A line is selected in order to set its breakpoint, so a run from there starts at the start.
    const from = selection.picked || selection.pick?.kind === "module" || direction < 0 ? this.cursor(stage).node : -1;
    const hits = this.breakpoints.hits(stage);
    const hit = direction > 0 ? hits.find((node) => node > from) : hits.findLast((node) => node < from);
    const node = hit ?? stopsOf(stage).at(direction > 0 ? -1 : 0);
    if (node !== undefined) this.go(stage, node);
  }

  private beyond(direction: 1 | -1): Stage[] {
    const { report, stage } = this.host;
    const stages = direction > 0 ? report.stages : report.stages.toReversed();
    return stages.slice(stages.indexOf(stage) + 1).filter(({ status }) => status === "ready");
  }

  /** Goes to the next stage that has anything of the selection. A node gives way to what it became there. */
  private cross(direction: 1 | -1): void {
    const { host } = this;
    const { pick, picked } = host.selection;
    const node = pick?.kind === "node" ? picked?.stage.nodes[pick.node] : undefined;
    const followed = this.remembered?.followed ?? node?.origins;
    for (const stage of this.beyond(direction)) {
      const found = followed ? counterpart(stage, followed) : pick ? host.selection.list(stage)[0] : 0;
      if (found === undefined) continue;
      host.showStage(stage.name);
      return followed && this.go(stage, found, undefined, followed);
    }
  }

  update(): void {
    const { host, buttons, waiting } = this;
    const root = this.element.getRootNode();
    if (root !== this.root && root instanceof ShadowRoot) this.listen(root);
    const isWanted = waiting?.pick === host.selection.pick && waiting.stage === host.stage;
    const waits = isWanted && requestSurvey(host, stageWithFaults(host.report, host.stage));
    if (!waits) this.waiting = undefined;
    buttons.c.setAttribute("aria-busy", String(waits));
    if (isWanted && !waits) return this.run(waiting.direction);

    const [stops, { node, scope }] = [stopsOf(host.stage), this.cursor(host.stage)];
    const hasNext = node < (stops.at(-1) ?? -1);
    const usable = {
      ",": node > (stops[0] ?? Infinity),
      ".": hasNext,
      i: hasNext,
      o: scope.length > 0,
      c: hasNext || (!host.selection.picked && stops.length > 0),
      d: this.beyond(1).length > 0,
      u: this.beyond(-1).length > 0,
    };
    // Not `disabled`, which would drop the focus.
    for (const [key, isUsable] of Object.entries(usable)) buttons[key].setAttribute("aria-disabled", `${!isUsable}`);
    this.breakpoints.draw();
  }
}
