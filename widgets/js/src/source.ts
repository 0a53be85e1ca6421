// The user's code, each cell or file in turn.

import { classHighlighter, highlightCode } from "@lezer/highlight";
import { parser } from "@lezer/python";
import { arrows, count, h, reveal, setSelected } from "./dom";
import type { Frame } from "./report";
import type { Host, View } from "./feature";

type Token = [text: string, style: string];
type Span = [start: number, end: number, style: string];

const CONTEXT = 4;
const SHORTEST_FOLD = 12;

interface Row {
  element: HTMLElement;
  code: HTMLElement;
  source: number;
  line: number;
  tokens: Token[];
  spans: string;
}

function tokenize(lines: string[]): Token[][] {
  const text = lines.join("\n");
  const rows: Token[][] = [[]];
  const add = (piece: string, style: string) => rows[rows.length - 1].push([piece, style]);
  highlightCode(text, parser.parse(text), classHighlighter, add, () => rows.push([]));
  return rows;
}

/** The tokens, cut where a span starts or ends. Columns count code points, as Python's strings do. */
function paint(tokens: Token[], spans: Span[]): HTMLElement[] {
  let column = 0;
  return tokens.flatMap(([text, style]) => {
    const pieces: Token[] = [];
    for (const character of text) {
      const marks = spans.filter(([start, end]) => start <= column && column < end).map((span) => span[2]);
      const classes = [style, ...new Set(marks)].join(" ");
      const last = pieces.at(-1);
      if (last?.[1] === classes) last[0] += character;
      else pieces.push([character, classes]);
      column += 1;
    }
    return pieces.map(([piece, classes]) => h("span", { class: classes }, piece));
  });
}

const key = (source: number, line: number) => `${source}:${line}`;

export class SourceView implements View {
  readonly element: HTMLElement;
  private readonly rows = new Map<string, Row>();
  private readonly linked = new Set<string>();
  private readonly remarks = new Map<string, HTMLElement[]>();

  constructor(private readonly host: Host) {
    const { report } = host;
    const onkeydown = arrows((step) => this.move(step));
    this.element = h("div", {
      class: "source scroll",
      role: "listbox",
      "aria-label": "Source",
      tabindex: 0,
      onkeydown,
    });
    for (const frame of report.frames) this.linked.add(key(frame.source, frame.line));
    for (const finding of report.findings) this.remark(finding.stack, "finding", finding.kind, finding.message);

    const weight = report.sources.map(() => 0);
    for (const call of report.calls) if (call.stack.length) weight[report.frames[call.stack[0]].source] += 1;
    for (const check of report.checks) {
      for (const frame of report.calls[check.call].stack) weight[report.frames[frame].source] += report.calls.length;
    }
    for (const source of [...weight.keys()].sort((a, b) => weight[b] - weight[a])) this.addSource(source);
  }

  private remark(stack: number[], style: string, title: string, message: string): void {
    if (!stack.length) return;
    const { source, line } = this.host.report.frames[stack[0]];
    const element = h("div", { class: `remark ${style}` }, h("b", {}, title), " ", message);
    this.remarks.set(key(source, line), [...(this.remarks.get(key(source, line)) ?? []), element]);
  }

  private addSource(source: number): void {
    const { label, path, lines } = this.host.report.sources[source];
    const body = h("div", { class: "lines" });
    this.element.append(h("section", {}, h("h2", { title: path }, h("span", {}, label)), body));
    if (!lines.length) return body.append(h("p", { class: "hint" }, "The text of this code is not available."));

    const tokens = tokenize(lines);
    const rows = (first: number, end: number) => {
      const fragment = document.createDocumentFragment();
      for (let line = first; line < end; line++) {
        fragment.append(
          this.addRow(source, line, tokens[line - 1] ?? []),
          ...(this.remarks.get(key(source, line)) ?? []),
        );
      }
      return fragment;
    };
    const used = lines.flatMap((_, index) => (this.linked.has(key(source, index + 1)) ? [index + 1] : []));
    let next = 1;
    let previous = -CONTEXT;
    for (const line of [...used, lines.length + CONTEXT + 1]) {
      const [first, end] = [previous + CONTEXT + 1, line - CONTEXT];
      if (end - first >= SHORTEST_FOLD) {
        const onclick = () => fold.replaceWith(rows(first, end));
        const fold: HTMLElement = h("button", { class: "fold", onclick }, `⋯ ${count(end - first, "line")}`);
        body.append(rows(next, first), fold);
        next = end;
      }
      previous = line;
    }
    body.append(rows(next, lines.length + 1));
  }

  private addRow(source: number, line: number, tokens: Token[]): HTMLElement {
    const code = h("code", {}, ...paint(tokens, []));
    const text = this.host.report.sources[source].lines[line - 1];
    code.style.setProperty("--indent", `${text.length - text.trimStart().length}ch`); // a wrapped line hangs from it
    const element = h(
      "div",
      {
        class: this.linked.has(key(source, line)) ? "line linked" : "line",
        role: "option",
        "data-line": line,
        "aria-selected": false,
        onclick: () => this.host.pick({ kind: "line", source, line }),
      },
      h("span", { class: "number" }, String(line)),
      code,
    );
    this.rows.set(key(source, line), { element, code, source, line, tokens, spans: "" });
    return element;
  }

  private move(step: number): void {
    const rows = [...this.rows.values()].filter((row) => this.linked.has(key(row.source, row.line)));
    const row = rows[rows.findIndex((each) => each.element.getAttribute("aria-selected") === "true") + step];
    if (!row) return;
    this.host.pick({ kind: "line", source: row.source, line: row.line });
    reveal(this.element, row.element);
  }

  update(scroll: boolean): void {
    const { report, selection } = this.host;
    const spans = new Map<string, Span[]>();
    const mark = (frame: Frame, style: string) => {
      const at = key(frame.source, frame.line);
      const end = frame.end_line === frame.line ? frame.end_column : Infinity;
      spans.set(at, [...(spans.get(at) ?? []), [frame.column, end, style]]);
    };
    const [selected, callers] = [new Set<string>(), new Set<string>()];
    if (selection.pick?.kind === "line") selected.add(key(selection.pick.source, selection.pick.line));
    else {
      const stacks = [...selection.calls].map((call) => report.calls[call].stack);
      for (const index of new Set(stacks.flatMap((stack) => stack.slice(0, 1)))) {
        selected.add(key(report.frames[index].source, report.frames[index].line));
        mark(report.frames[index], "expression");
      }
      for (const index of new Set(stacks.flatMap((stack) => stack.slice(1)))) {
        callers.add(key(report.frames[index].source, report.frames[index].line));
      }
    }
    const fault = report.error?.stack.length ? report.frames[report.error.stack[0]] : undefined;
    if (fault) mark(fault, "fault");

    for (const [at, row] of this.rows) {
      setSelected(row.element, selected.has(at));
      row.element.classList.toggle("caller", callers.has(at));
      row.element.classList.toggle("faulty", !!fault && at === key(fault.source, fault.line));
      const wanted = spans.get(at) ?? [];
      if (row.spans !== String(wanted)) row.code.replaceChildren(...paint(row.tokens, wanted));
      row.spans = String(wanted);
    }
    const [target] = selected.size ? selected : fault ? [key(fault.source, fault.line)] : [];
    if (scroll && target) reveal(this.element, this.rows.get(target)?.element);
  }
}
