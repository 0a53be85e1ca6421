// The Report, as docs/formats.md describes it. A number that stands for something is an index into its table.

export interface Report {
  name: string;
  stages: Stage[];
  error: Remark | null;
  checks: Check[];
  findings: (Remark & { kind: string })[];
  sources: { path: string; label: string; lines: string[] }[];
  frames: Frame[];
  calls: { name: string; module: string; stack: number[] }[];
  origins: number[];
  verdicts: Verdict[];
}

export interface Stage {
  name: string;
  status: "ready" | "waiting" | "building" | "failed" | "skipped";
  summary: string;
  text: string;
  nodes: StageNode[];
  outputs: Port[];
  rules?: Record<string, number>;
  warnings?: string[];
}

export type Port = [node: number, result: number];

export interface StageNode {
  name: string;
  kind: string;
  label: string;
  role: "input" | "constant" | "shape" | "op";
  module: string;
  operands: Port[];
  types: string[];
  attributes: Record<string, string>;
  origins: number[];
  text_line: number;
  reason?: string;
  fused?: number[];
  inferred?: string;
}

export interface Frame {
  source: number;
  line: number;
  column: number;
  end_line: number;
  end_column: number;
  function: string;
}

export interface Remark {
  message: string;
  stack: number[];
}

export interface Check {
  call: number;
  passed: boolean;
  requirements: number;
  guarantees: number | null;
}

export interface Verdict {
  kind: "test" | "all" | "any" | "not" | "if";
  text: string;
  passed: boolean;
  values: Record<string, string>;
  clauses: number[];
  why: string;
}

export async function decode<T>(gzipped: BufferSource): Promise<T> {
  return new Response(new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export function stageTitle(stage: Stage): string {
  return stage.name.replace("mlir:", "");
}

export function place(report: Report, frame: number): string {
  const { source, line } = report.frames[frame];
  return `${report.sources[source].label}:${line}`;
}
