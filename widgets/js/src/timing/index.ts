// Time and work: the overlays, three panels and the Run button.

import { cached } from "../base/caches";
import { duration } from "../base/figures";
import { grouped } from "../base/text";
import type { Feature, Host } from "../kit/feature";
import { readyStage } from "../report/report";
import { Flame } from "./flame";
import { measuresOf, Owners } from "./measure";
import { overlays } from "./overlays";
import { Profile } from "./profile";
import { rows } from "./rows";
import { PROFILE, RunButton } from "./run";
import { LayerTable } from "./table";
import styles from "./timing.css";

export const timing: Feature = {
  sections: ["timing"],
  styles,
  parts(host) {
    const { report } = host;
    const engine = readyStage(report, "engine");
    if (!engine) return {};
    const owners = new Owners(report, engine);
    const measures = measuresOf(owners);
    const ms = report.timing?.latency?.median ?? (report.timing?.layers ? measures[0].total : undefined);
    const flame = { name: "flame", figure: "", view: () => new Flame(host, owners, measures) };
    return {
      panels: [
        {
          name: PROFILE,
          figure: ms === undefined ? "" : duration(ms),
          view: () => new Profile(host, owners, measures),
        },
        { name: "layers", figure: grouped(owners.indices.length), view: () => new LayerTable(host, owners, measures) },
        ...(measures.length ? [flame] : []),
      ],
      overlays: overlays(measures),
      preferred: report.timing?.layers ? "time" : undefined,
      rows: () => rows(host, owners, measures),
    };
  },
};

const buttonOf = cached((host: Host) => new RunButton(host));

/** The Run button is a feature of its own, so that starting a run resets no panel. */
export const running: Feature = {
  sections: ["runnable"],
  styles: "",
  parts: (host) => (host.report.runnable && readyStage(host.report, "engine") ? { controls: buttonOf(host) } : {}),
};
