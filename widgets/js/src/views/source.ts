// The user's code, each cell or file in turn.

import { h, reveal, setSelected } from "../base/dom";
import { keys } from "../base/keys";
import { groupBy } from "../base/lists";
import { count } from "../base/text";
import type { Host, LineRemark, Overlay, View } from "../kit/feature";
import { heatCell } from "../kit/heat";
import { LazyRows } from "../kit/lazy";
import { framesByDepth, framesOnLine, keyOfLine, lineKey } from "../report/origins";
import { failureOf, type FrameRecord, type Line, type Report } from "../report/report";
import { paint, type Span, type Token, tokenize } from "./python";
import { remarkList, remarksOf } from "./remarks";
import { entryLine, sourceOrder, type Stretch, stretches } from "./stretches";

const PARSED_WHOLE = 1000; // a longer file is parsed a block at a time
const LINE_HEIGHT = 19;

interface Row extends Line {
  element: HTMLElement;
  code: HTMLElement;
  tokens: Token[];
  indent: Span;
  spans: string;
  overlay?: Overlay;
}

export class SourceView implements View {
  readonly element: HTMLElement;
  private readonly lazy: LazyRows;
  private readonly rows = new Map<string, Row>();
  /** The frames that start on each line. */
  private linked = new Map<string, number[]>();
  /** The lines that have any, as they are shown. */
  private order: Line[] = [];
  private remarks = new Map<string, LineRemark[]>();
  private folds: (Stretch & { source: number; element: HTMLElement })[] = [];
  /** What the view was drawn from, and the report that this was last worked out from. */
  private drawn = "";
  private report?: Report;
  private hasScrolled = false;

  constructor(private readonly host: Host) {
    const onkeydown = keys({
      ArrowUp: () => this.move(-1),
      ArrowDown: () => this.move(1),
      ArrowLeft: () => this.narrow(-1),
      ArrowRight: () => this.narrow(1),
    });
    const attributes = { class: "source scroll", role: "listbox", "aria-label": "Source", tabindex: 0 };
    this.element = h("div", { ...attributes, onkeydown });
    this.lazy = new LazyRows(this.element, LINE_HEIGHT, () => this.update(false));
  }

  /** Draws anew if there is something new to say. The line under the pointer, or else the top one, stays where it is. */
  private redraw(): void {
    const { report } = this.host;
    const remarks = remarksOf(this.host);
    const drawn = JSON.stringify([remarks, report.frames.length, report.sources.map(({ lines }) => lines.length)]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const top = (row: Row) => row.element.getBoundingClientRect().top;
    const rows = [...this.rows.values()];
    const edge = this.rows.size && this.element.getBoundingClientRect().top;
    const anchor =
      rows.find((row) => row.element.matches(":hover")) ??
      rows.filter((row) => top(row) >= edge).sort((a, b) => top(a) - top(b))[0];
    const anchorTop = anchor && top(anchor);

    this.linked = groupBy(report.frames.keys(), (frame) => lineKey(report, frame));
    this.remarks = groupBy(remarks, ({ frame }) => lineKey(report, frame));
    [this.order, this.folds] = [[], []];
    this.rows.clear();
    this.lazy.clear();
    this.element.replaceChildren(...sourceOrder(report).map((source) => this.section(source)));
    const moved = anchor && this.drawRow(anchor);
    this.paintRows();
    if (moved) this.element.scrollTop += top(moved) - anchorTop;
  }

  private section(source: number): HTMLElement {
    const { report } = this.host;
    const { label, path, lines } = report.sources[source];
    const used = [...new Set(report.frames.flatMap((frame) => (frame.source === source ? [frame.line] : [])))];
    for (const line of used.sort((a, b) => a - b)) this.order.push({ source, line });

    let whole: Token[][] | undefined;
    const draw = (first: number, end: number) => {
      if (lines.length <= PARSED_WHOLE) whole ??= tokenize(lines);
      const tokens = whole?.slice(first - 1, end - 1) ?? tokenize(lines.slice(first - 1, end - 1));
      const rows = Array.from({ length: end - first }, (_, at) => this.row({ source, line: first + at }, tokens[at]));
      return [h("div", { class: "block" }, ...rows.flat())];
    };
    const parts = stretches(lines, used).flatMap((stretch) => {
      const rows = () => this.lazy.rows(stretch.first, stretch.end, draw, source);
      const size = stretch.end - stretch.first;
      if (stretch.kind === "shown") return rows();
      if (stretch.kind === "missing") return [h("div", { class: "missing" }, `${count(size, "line")} missing`)];
      const onclick = () => {
        if (!element.parentNode) return;
        element.replaceWith(...rows());
        this.paintRows();
      };
      const element: HTMLElement = h("button", { class: "fold", onclick }, `⋯ ${count(size, "line")}`);
      this.folds.push({ ...stretch, source, element });
      return [element];
    });
    return h("section", {}, h("h3", { title: path }, label), h("div", { class: "lines" }, ...parts));
  }

  private row(place: Line, given: Token[] = []): HTMLElement[] {
    const { report } = this.host;
    const frames = this.linked.get(keyOfLine(place));
    const text = report.sources[place.source].lines[place.line - 1];
    const absent = `text missing, in ${report.frames[frames?.[0] ?? 0]?.function}`;
    const tokens: Token[] = text == null ? [[absent, "tok-comment"]] : given;
    const indent: Span = [0, text ? text.length - text.trimStart().length : 0, "indent"];
    const code = h("code", { style: `--indent: ${indent[1]}ch` }, ...paint(tokens, [indent]));
    const onclick = (event: MouseEvent) => this.click(place, Number((event.target as HTMLElement).dataset.column));
    const option = { role: "option", "data-source": place.source, "data-line": place.line, "aria-selected": false };
    const number = h("span", { class: "number" }, String(place.line));
    const element = h("div", { class: frames ? "line linked" : "line", ...option, onclick }, number, code);
    this.rows.set(keyOfLine(place), { ...place, element, code, tokens, indent, spans: "" });
    const remarks = this.remarks.get(keyOfLine(place));
    return remarks ? [element, remarkList(remarks)] : [element];
  }

  /** Unfolds and draws a line, unless it has been. */
  private drawRow(place: Line): Row | undefined {
    const { source, line } = place;
    this.folds.find((fold) => fold.source === source && fold.first <= line && line < fold.end)?.element.click();
    this.lazy.ensure(line, source);
    return this.rows.get(keyOfLine(place));
  }

  /** A click takes a line. Another on the same line takes the smallest expression under the pointer. */
  private click(place: Line, column: number): void {
    const { frames } = this.host.report;
    const width = ({ line, end_line, column, end_column }: FrameRecord) =>
      (end_line === line ? end_column : 1e9) - column;
    const [current, starting] = [this.host.selection.line, this.linked.get(keyOfLine(place)) ?? []];
    const [frame] = starting
      .filter((each) => frames[each].column <= column && column < frames[each].column + width(frames[each]))
      .sort((a, b) => width(frames[a]) - width(frames[b]));
    const narrows = current && keyOfLine(current) === keyOfLine(place) && frame !== undefined && starting.length > 1;
    this.host.pick(narrows ? { kind: "expression", frame } : { kind: "line", ...place }, this);
  }

  private move(step: number): void {
    const from = this.host.selection.line ?? this.marks().selected.values().next().value;
    const place = this.order[(from ? this.order.findIndex((each) => keyOfLine(each) === keyOfLine(from)) : -1) + step];
    if (place) this.host.pick({ kind: "line", ...place });
  }

  /** Goes round the line's expressions, and the whole line. */
  private narrow(step: number): void {
    const { report, selection } = this.host;
    const { line: place, pick } = selection;
    if (!place) return;
    const frames = framesOnLine(report, place);
    const position = pick?.kind === "expression" ? frames.indexOf(pick.frame) : frames.length;
    const frame = frames[(position + step + frames.length + 1) % (frames.length + 1)];
    const { source, line } = place;
    this.host.pick(frame === undefined ? { kind: "line", source, line } : { kind: "expression", frame }, this);
  }

  private marks() {
    const { report, selection } = this.host;
    const { pick } = selection;
    const [own = new Set<number>(), ...outer] = framesByDepth(report, selection.calls, selection.frames);
    const byKey = (lines: Line[]) => new Map(lines.map((line) => [keyOfLine(line), line]));
    const linesOf = (frames: Set<number>) => [...frames].map((frame) => report.frames[frame]);
    const callers = byKey(outer.flatMap(linesOf));
    if (pick?.kind === "line") return { selected: byKey([pick]), callers, underlined: new Set<number>() };
    return { selected: byKey(linesOf(own)), callers, underlined: own };
  }

  update(scroll: boolean): void {
    const { report } = this.host;
    if (this.report !== report) this.redraw();
    this.report = report;
    const marks = this.marks();
    const fault = report.frames[failureOf(report)?.stack[0] ?? -1];
    const entry = () => (this.hasScrolled ? undefined : entryLine(report));
    const target = scroll ? (marks.selected.values().next().value ?? fault ?? entry()) : undefined;
    const row = target && this.drawRow(target);
    this.paintRows(marks);
    reveal(this.element, row?.element);
    this.hasScrolled ||= scroll && this.element.clientHeight > 0;
  }

  private paintRows({ selected, callers, underlined } = this.marks()): void {
    const { report, overlay } = this.host;
    const fault = failureOf(report)?.stack[0];
    this.element.classList.toggle("keyed", !!overlay?.key);
    for (const [at, row] of this.rows) {
      const frames = this.linked.get(at) ?? [];
      const spans = frames.flatMap((index): Span[] => {
        const { line, end_line, column, end_column } = report.frames[index];
        const style = index === fault ? "fault" : underlined.has(index) && "expression";
        return style ? [[column, end_line === line ? end_column : Infinity, style]] : [];
      });
      setSelected(row.element, selected.has(at));
      row.element.classList.toggle("caller", callers.has(at));
      row.element.classList.toggle("faulty", fault !== undefined && frames.includes(fault));
      if (row.spans !== String(spans)) row.code.replaceChildren(...paint(row.tokens, [row.indent, ...spans]));
      row.spans = String(spans);
      if (row.overlay === overlay) continue;
      if (row.overlay) row.element.firstChild?.remove();
      if (overlay) row.element.prepend(heatCell(frames.length ? overlay.line(row) : undefined));
      row.overlay = overlay;
    }
  }

  dispose(): void {
    this.lazy.clear();
  }
}
