// The bottom line: what the colours mean, what failed, and what the kernel is doing or what the page holds.

import { h, prose, setChildren } from "../base/dom";
import { swatch } from "../kit/chips";
import { OVERVIEW } from "../kit/feature";
import { failureOf, place } from "../report/report";
import type { Shell } from "./shell";

const HOLDS_SOURCE = "This page holds source text, and no weights. To leave the text out, save with source=False.";
const HOLDS_NO_SOURCE = "This page holds no source text or weights.";
const KERNEL_GONE =
  "The kernel is gone. Selecting, searching and stepping still work. For builds, values and runs, run the cell again.";

function sentence(text: string, style = ""): HTMLElement {
  return h("span", { class: style, title: text }, text);
}

export class Status {
  private readonly legend = h("span", { class: "legend" });
  private readonly alert = h("span", { class: "alert", role: "alert" });
  private readonly work = h("span", { class: "work", role: "status" });
  private readonly button = h("button", { class: "link", onclick: () => this.act() });
  readonly element = h("footer", {}, this.legend, this.alert, this.work, this.button);
  /** The error that is showing. A screen reader would read it out again if it were redrawn. */
  private said = "";

  constructor(private readonly host: Shell) {}

  private act(): void {
    // If the kernel turns out to be gone, the explorer is told, and says so here.
    this.host.request(this.host.tasks.length ? "cancel" : "resume").catch(() => {});
  }

  refresh(): void {
    this.showLegend();
    this.showError();
    this.showWork();
  }

  private showLegend(): void {
    const { overlay } = this.host;
    const swatches = overlay?.key?.map(({ color, text }) => h("b", {}, swatch(color), text));
    const parts = overlay ? [...(swatches ?? [h("i", { class: "ramp" })]), sentence(overlay.legend)] : [];
    this.legend.replaceChildren(...parts);
  }

  private showError(): void {
    const { host } = this;
    const error = failureOf(host.report);
    const where = error?.stack.length ? `${place(host.report, error.stack[0])}: ` : "";
    const text = error ? `✗ ${where}${error.message.split("\n")[0]}` : "";
    if (this.said === text) return;
    this.said = text;
    const attributes = { class: "failure", title: "Show the cause", onclick: () => host.open(OVERVIEW) };
    setChildren(this.alert, text && h("button", attributes, ...prose(text)));
  }

  private showWork(): void {
    const { report, kernel, tasks } = this.host;
    const isStopped =
      !failureOf(report) && report.stages.some(({ status }) => ["waiting", "cancelled"].includes(status));
    const said = tasks.flatMap(({ label, done, error }) =>
      error
        ? [sentence(`✗ ${error}`, "failure")]
        : [sentence(label), h("progress", { "aria-label": label, value: done ?? undefined })],
    );
    const holdsSource = report.sources.some(({ lines }) => lines.some(Boolean));
    if (kernel === "none") said.push(sentence(holdsSource ? HOLDS_SOURCE : HOLDS_NO_SOURCE));
    else if (kernel === "gone") said.push(sentence(KERNEL_GONE));
    else if (!tasks.length && isStopped) said.push(sentence("Cancelled."));
    this.work.replaceChildren(...said);
    this.element.dataset.kernel = kernel;
    this.button.hidden = kernel !== "live" || !(tasks.length || isStopped);
    this.button.textContent = !tasks.length ? "Resume" : tasks.every((task) => task.error) ? "Dismiss" : "Cancel";
  }
}
