// The debugger's views: stepping, values, precision and findings.

import { cached } from "../base/caches";
import type { Feature, Host } from "../kit/feature";
import { stageNamed } from "../report/report";
import { Controls } from "./controls";
import styles from "./debugging.css";
import { findingsPanel } from "./findings";
import { overlays } from "./overlays";
import { errorRow, precisionPanels } from "./precision";
import { valueRow, valuesPanel } from "./values";

const controlsOf = cached((host: Host) => new Controls(host));

export const debugging: Feature = {
  sections: ["findings", "error", "statistics", "precision", "reproduction", "debugger"],
  styles,
  parts(host) {
    const { report } = host;
    // Without a network, it is another tool's export, or a comparison.
    if (!stageNamed(report, "network")) return { panels: report.findings.length ? [findingsPanel(report)] : [] };
    return {
      controls: controlsOf(host),
      panels: [findingsPanel(report), valuesPanel, ...precisionPanels(report)],
      overlays: overlays(host),
      rows: () => [...valueRow(host), ...errorRow(host)],
    };
  },
};
