// The Report as the views hold it. Its records are generated from Python's, and docs/formats.md describes them.
// A number that stands for something is an index into its table.

import type * as Records from "./generated";

export type * from "./generated";

/** Only a live widget has the fields of the kernel's state. */
export interface Report extends Omit<Records.Report, "stages">, Records.KernelState {
  stages: Stage[];
}

export interface Stage extends Omit<Records.StageRecord, "status"> {
  /** "loading" is the views' own: the stage is ready, but has not been unpacked yet. */
  status: Records.StageRecord["status"] | "loading";
  /** How many ops it has. It is known while it loads. */
  size: number;
}

export type ChangeKind = keyof Records.Changes;

/** A line of one of the report's sources. */
export type Line = Pick<Records.FrameRecord, "source" | "line">;

/** Work that the kernel is doing in the background, or that failed there. */
export interface Task {
  name: string;
  label: string;
  done: number | null;
  error?: string;
}

/** A dtype as the text of a type writes it: "f16" for "float16". */
export function shortDtype(dtype: string): string {
  return dtype === "bool" ? "b" : dtype.replace(/^(bf|f|i|u)(?:loat|nt|int)(\d+)$/, "$1$2");
}

/** The report's error, unless that only says that the user cancelled the build. */
export function failureOf({ error, stages }: Report): Records.ErrorRecord | null {
  const statuses = stages.map(({ status }) => status);
  return statuses.includes("cancelled") && !statuses.includes("failed") ? null : error;
}

export function isPass(stage: Stage): boolean {
  return stage.name.includes(":");
}

export function stageNamed(report: Report, name: string): Stage | undefined {
  return report.stages.find((stage) => stage.name === name);
}

export function readyStage(report: Report, name: string | undefined): Stage | undefined {
  return report.stages.find((stage) => stage.name === name && stage.status === "ready");
}

export function stageBefore({ stages }: Report, stage: Stage): Stage {
  return stages[stages.indexOf(stage) - 1];
}

/** Without its indentation. It is empty in a report that was saved without source. */
export function textOfLine(report: Report, { source, line }: Line): string {
  return report.sources[source].lines[line - 1]?.trim() ?? "";
}

/** An expression's text, as far as its first line goes. It is empty in a report that was saved without source. */
export function excerpt(report: Report, frame: number): string {
  const { source, line, column, end_line, end_column } = report.frames[frame];
  const characters = [...(report.sources[source].lines[line - 1] ?? "")];
  const isWhole = end_line === line && end_column > column;
  return characters
    .slice(column, isWhole ? end_column : undefined)
    .join("")
    .trim();
}

export function stageTitle(stage: Stage): string {
  return stage.name.replace("mlir:", "");
}

export function placeOfLine(report: Report, { source, line }: Line): string {
  return `${report.sources[source].label}:${line}`;
}

export function place(report: Report, frame: number): string {
  return placeOfLine(report, report.frames[frame]);
}

/** Modules within each other. Any deeper ones count as the last. */
const DEEPEST = 32;

/** `layers.0` is one module, since the list that holds it is none. */
export function steps(module: string): string[] {
  return module ? module.split(/\.(?!\d+(?:\.|$))/, DEEPEST) : [];
}
