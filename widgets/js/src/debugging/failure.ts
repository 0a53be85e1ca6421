// The smallest part of a failed build that fails alike, or the button that looks for it.

import { type Child, download, h, hint } from "../base/dom";
import { count } from "../base/text";
import { action, nodeChips } from "../kit/chips";
import type { Host } from "../kit/feature";
import { readyStage, type Report, stageNamed } from "../report/report";

export function hasFailedBuild(report: Report): boolean {
  return !!report.error && stageNamed(report, "engine")?.status === "failed";
}

function reproduction(host: Host): HTMLElement[] {
  const { reproduction, name } = host.report;
  const network = readyStage(host.report, "network");
  if (!reproduction || !network) {
    const bisect = action("Bisect", () => host.request("bisect"));
    const offer = hint("Find the smallest part that fails, as a script for a bug report.");
    return host.live ? [h("div", { class: "dbg-actions" }, bisect, offer)] : [];
  }
  const { nodes, script } = reproduction;
  const copy = action("Copy", () =>
    navigator.clipboard.writeText(script).then(
      () => (copy.textContent = "Copied"),
      () => (copy.textContent = "Not copied"),
    ),
  );
  copy.hidden = !navigator.clipboard;
  const save = action("Save script", () => download(`${name}-bug.py`, "text/x-python", script));
  return [
    h("h3", {}, "The smallest part found that fails alike", h("small", {}, count(nodes.length, "layer"))),
    h("div", { class: "dbg-actions" }, ...nodeChips(host, network, nodes, 12)),
    h("div", { class: "dbg-actions" }, save, copy, hint("It needs only TensorRT and NumPy, and holds no weights.")),
    h("pre", { class: "script", tabindex: 0, "aria-label": "Script" }, script),
  ];
}

export function failure(host: Host): Child {
  const parts = hasFailedBuild(host.report) ? reproduction(host) : [];
  return parts.length > 0 && h("section", { class: "dbg-failure", "aria-label": "The failed build" }, ...parts);
}
