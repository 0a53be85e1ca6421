// Converting to a narrower dtype: the button, the result, and marks on the lines that stayed in float32.

import { cached } from "../base/caches";
import { grouped } from "../base/text";
import type { Feature, Host } from "../kit/feature";
import { readyStage } from "../report/report";
import styles from "./converting.css";
import { keptRemarks } from "./kept";
import { ConversionPanel, CONVERT } from "./panel";

/** It follows the report by itself, so that it outlasts the request that it made. */
const view = cached((host: Host) => new ConversionPanel(host));

export const converting: Feature = {
  sections: ["conversion", "convertible", "overview"],
  styles,
  parts(host) {
    const { report } = host;
    const { conversion } = report;
    if (!conversion && !(report.convertible && readyStage(report, "network"))) return {};
    const accept = () => {
      host.open(CONVERT);
      view(host).convert("float16");
    };
    const [commonest] = report.overview?.precisions ?? [];
    return {
      panels: [{ name: CONVERT, figure: conversion ? `${grouped(conversion.kept.length)} kept` : "", view }],
      offers: commonest?.dtype === "float32" && !conversion ? [{ label: "Convert to float16", accept }] : [],
      remarks: keptRemarks(report, conversion?.kept ?? []),
    };
  },
};
