// A live report, once its kernel is gone.

import { cached } from "../base/caches";
import type { Report, Stage } from "./report";

const asStopped = cached((stage: Stage): Stage => {
  if (stage.status !== "waiting" && stage.status !== "building") return stage;
  return {
    ...stage,
    status: "cancelled",
    summary: "The kernel stopped before this stage was made. Run the cell again.",
  };
});

/** Like a saved report, it offers nothing that needs a kernel, and none of its stages is still to come. */
export function withoutKernel(report: Report): Report {
  const kernelState = { debugger: undefined, runnable: undefined, convertible: undefined };
  return { ...report, ...kernelState, stages: report.stages.map(asStopped) };
}
