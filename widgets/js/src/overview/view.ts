// The first screen. The terminal's summary says the same, in the same order, from the same `overview` of the report.

import { type Child, h, prose } from "../base/dom";
import type { Host, View } from "../kit/feature";
import { readyStage, type Report } from "../report/report";
import { figures, outcome, precisions } from "./outcome";
import { costliest, findings } from "./rankings";

function howToTime({ timing, trtexec }: Report): Child {
  if (timing || !trtexec) return undefined;
  const saving = trtexec.is_saved ? "Run" : `Call \`x.save("${trtexec.file}")\`, run`;
  const advice = `${saving} this on any machine with an NVIDIA GPU, and give the three files that it writes to \`x.attach\`.`;
  return h(
    "section",
    { class: "how" },
    h("h3", {}, "To time it"),
    h("p", {}, ...prose(advice)),
    h("pre", {}, trtexec.command),
  );
}

export class OverviewView implements View {
  readonly element = h("div", { class: "overview scroll", tabindex: -1 });
  private report?: Report;

  constructor(private readonly host: Host) {}

  /** Until there is an engine, the heading says what the kernel is doing. */
  showTasks(): void {
    this.element.querySelector(".verdict:not(.built, .failed)")?.replaceWith(outcome(this.host));
  }

  update(): void {
    const { host } = this;
    if (this.report === host.report) return;
    this.report = host.report;
    const engine = readyStage(host.report, "engine");
    const sections = [
      outcome(host),
      figures(host),
      engine && precisions(host, engine),
      findings(host),
      ...(engine ? costliest(host, engine) : []),
      engine && howToTime(host.report),
    ];
    this.element.replaceChildren(h("div", {}, ...sections));
  }
}
