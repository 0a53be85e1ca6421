// The first screen's styles, and the overlay of precision. The shell opens the screen itself, before any feature.

import type { Feature } from "../kit/feature";
import { readyStage } from "../report/report";
import styles from "./overview.css";
import { precisionOverlay } from "./precision";

export const overview: Feature = {
  sections: ["overview"],
  styles,
  parts({ report }) {
    const [engine, totals] = [readyStage(report, "engine"), report.overview?.precisions ?? []];
    const isKnown = engine && totals.some(({ dtype }) => dtype);
    return { overlays: isKnown ? [precisionOverlay(report, engine, totals)] : [] };
  },
};
