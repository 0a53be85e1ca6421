// What the report knows of the examples, and asking the kernel for more.

import { cached } from "../base/caches";
import type { Host } from "../kit/feature";
import type { Stage, TensorStatistics } from "../report/report";

/** The statistics of a node's results. They are undefined if the stage has not been run. */
export function tensorsOf(host: Host, stage: Stage, node: number): TensorStatistics[] | undefined {
  const { statistics } = host.report;
  return statistics?.stages[stage.name]?.[node]?.map((index) => statistics.tensors[index]);
}

export function isInterpreted(host: Host, stage: Stage): boolean {
  const { debugger: live, statistics } = host.report;
  return live ? live.stages.includes(stage.name) : !!statistics?.stages[stage.name];
}

export function hasExamples(host: Host): boolean {
  const { debugger: live, statistics } = host.report;
  return live ? !live.lacking.length : !!statistics;
}

/** How to add examples. */
export function examplesAdvice(host: Host): string {
  const lacking = host.report.debugger?.lacking;
  return lacking
    ? `There are no example values. Give some with \`x.examples = [${lacking.join(", ")}]\`, where \`x\` is this exploration.`
    : "This was saved without example values. Set `x.examples` before saving.";
}

const surveysAskedBy = cached<Host, Set<string>>(() => new Set());

/** Has the kernel run a stage that it has not run yet, and tells whether its statistics are on their way. */
export function requestSurvey(host: Host, stage: Stage, again = false): boolean {
  const { debugger: live, statistics } = host.report;
  if (!live || !hasExamples(host) || !isInterpreted(host, stage) || statistics?.stages[stage.name]) return false;
  const [key, asked] = [`${live.session} ${stage.name}`, surveysAskedBy(host)];
  if (again || !asked.has(key)) void host.request("survey", { stage: stage.name });
  asked.add(key);
  return true;
}
