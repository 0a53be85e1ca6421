// What a conversion left in float32, by line.

import { groupBy } from "../base/lists";
import type { LineRemark } from "../kit/feature";
import { lineKey } from "../report/origins";
import type { KeptRecord, Report } from "../report/report";

/** The nodes of one line go together. A node with no line stands alone. */
export function byLine(report: Report, kept: KeptRecord[]): KeptRecord[][] {
  const hasLine = ({ stack }: KeptRecord) => !!report.frames[stack[0]];
  return [...groupBy(kept, (each) => (hasLine(each) ? lineKey(report, each.stack[0]) : each)).values()];
}

/** A line in a block runs once for each block, with other figures each time. Its remark gives each op's first reason. */
export function reasons(kept: KeptRecord[]): string {
  const sentences = [...groupBy(kept, ({ op }) => op)].map(([op, [first, ...others]]) =>
    others.length ? `${op} ×${others.length + 1}, of which one ${first.reason}` : `${op} ${first.reason}`,
  );
  return `${sentences.join("; ")}.`;
}

export function keptRemarks(report: Report, kept: KeptRecord[]): LineRemark[] {
  return byLine(report, kept).map((group) => ({
    frame: group[0].stack[0],
    tone: "warning",
    title: "kept in float32",
    message: reasons(group),
  }));
}
