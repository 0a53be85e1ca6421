// Every layer in a table that sorts, filters and saves as CSV.

import { type Child, download, h, reveal, setSelected } from "../base/dom";
import { percent } from "../base/figures";
import { keys } from "../base/keys";
import { count, grouped } from "../base/text";
import { clamp, sum } from "../base/totalling";
import type { Host, View } from "../kit/feature";
import { LazyRows } from "../kit/lazy";
import { callOf } from "../report/origins";
import { place, shortDtype } from "../report/report";
import { isDtype, nodeMatcher } from "../report/search";
import { UNOWNED } from "./bars";
import { type Cell, csv } from "./csv";
import type { Measure, Owners } from "./measure";

const ROW_HEIGHT = 22;
const PAGE = 12;

interface Entry {
  /** A row of the profile that names no layer has none. */
  node?: number;
  order?: number;
  name: string;
  label: string;
  module: string;
  kind?: string;
  precision?: string;
  isOpaque: boolean;
  figures: Partial<Record<Measure["name"], number | null>>;
}

interface Column {
  title: string;
  style: string;
  /** A column of a measure's figures sorts the largest first. */
  measure?: Measure;
  key(entry: Entry): Cell;
  cell?(entry: Entry): Child[];
}

function entriesOf({ report, layers, indices }: Owners, measures: Measure[]): Entry[] {
  const listed = indices.map((node, index): Entry => {
    const { name, label, module, kind, precision: dtype, opaque } = layers[node];
    const figures = Object.fromEntries(measures.map((measure) => [measure.name, measure.values[node]]));
    const precision = dtype ? shortDtype(dtype) : undefined;
    return { node, order: index + 1, name, label, module, kind, precision, isOpaque: !!opaque, figures };
  });
  const strays = (report.timing?.layers?.unmatched ?? []).map(({ name, ms }): Entry => {
    return { name, label: name, module: "", isOpaque: name.startsWith("{ForeignNode["), figures: { time: ms } };
  });
  return [...listed, ...strays];
}

export class LayerTable implements View {
  readonly element: HTMLElement;
  private readonly grid: HTMLElement;
  private readonly head: HTMLElement;
  private readonly summary = h("p", { class: "hint", "aria-live": "polite" });
  private readonly filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the layers" });
  private readonly lazy: LazyRows;
  private readonly entries: Entry[];
  private readonly columns: Column[];
  private readonly drawn = new Map<Entry, HTMLElement>();
  private shown: Entry[] = [];
  private sorted: { column: Column; sign: number };
  private cursor?: Entry;

  constructor(
    private readonly host: Host,
    private readonly owners: Owners,
    private readonly measures: Measure[],
  ) {
    this.entries = entriesOf(owners, measures);
    this.columns = this.makeColumns();
    const time = this.columns.find((column) => column.measure?.name === "time");
    this.sorted = time ? { column: time, sign: -1 } : { column: this.columns[0], sign: 1 };
    const heads = this.columns.map((column) => {
      const button = h("button", { onclick: () => this.sort(column) }, column.title);
      return h("span", { role: "columnheader", class: column.style }, button);
    });
    this.head = h("div", { role: "row", class: "head" }, ...heads);
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE, PageDown: PAGE, Home: -Infinity, End: Infinity };
    const moves = Object.entries(steps).map(([key, step]) => [key, () => this.move(step)]);
    const onkeydown = keys(Object.fromEntries(moves));
    this.grid = h("div", { class: "layers scroll", role: "grid", "aria-label": "Layers", tabindex: 0, onkeydown });
    this.grid.append(this.head);
    this.lazy = new LazyRows(this.grid, ROW_HEIGHT, () => this.update(false));
    this.filter.oninput = () => this.draw();
    const save = h("button", { class: "action", title: "Save these rows as CSV", onclick: () => this.save() }, "CSV");
    const bar = h("div", { class: "bar-row" }, this.filter, this.summary, save);
    const bare = host.report.findings.find((finding) => finding.kind === "names-only");
    this.element = h("div", { class: "timing" }, bare && h("p", { class: "remark" }, bare.message), bar, this.grid);
    this.draw();
  }

  private makeColumns(): Column[] {
    const { entries, measures } = this;
    const name = ({ name, label, module, isOpaque, node }: Entry) => [
      isOpaque && h("em", { class: "flag" }, "opaque"),
      node === undefined && h("em", { class: "flag" }, UNOWNED),
      h("code", { title: name }, label),
      h("small", { title: module || name }, module || (name === label ? "" : name)),
    ];
    const figures = measures.flatMap((measure, index): Column[] => {
      const key = (entry: Entry) => entry.figures[measure.name];
      const show = (format: (value: number) => string) => (entry: Entry) => {
        const value = key(entry);
        return [value == null ? h("span", { class: "hint", title: "Not known" }, "–") : format(value)];
      };
      const style = `numeric ${index ? "minor" : ""}`;
      const figure = { title: measure.name, style, measure, key, cell: show(measure.format) };
      const share = (entry: Entry) => [
        h("i", { style: `--share: ${Math.min(1, (key(entry) ?? 0) / (measure.largest || 1))}` }),
        ...show((value) => percent(value, measure.total))(entry),
      ];
      return index ? [figure] : [figure, { title: "share", style: "numeric share", measure, key, cell: share }];
    });
    const columns: Column[] = [
      { title: "#", style: "order", key: (entry) => entry.order },
      { title: "layer", style: "title", key: (entry) => entry.label, cell: name },
    ];
    if (entries.some(({ kind }) => kind && kind !== "unknown")) {
      columns.push({ title: "type", style: "kind", key: (entry) => entry.kind });
      columns.push({ title: "precision", style: "precision", key: (entry) => entry.precision });
    }
    return [...columns, ...figures];
  }

  private sort(column: Column): void {
    const first = column.measure ? -1 : 1;
    this.sorted = { column, sign: column === this.sorted.column ? -this.sorted.sign : first };
    this.draw();
  }

  private draw(): void {
    const { column, sign } = this.sorted;
    const { report, engine, layers } = this.owners;
    const words = this.filter.value.toLowerCase().split(/\s+/);
    const matchers = words.map((word) => nodeMatcher(report, engine, word));
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.shown = this.entries.filter(({ node, name, kind = UNOWNED, precision = "" }) => {
      const text = `${name} ${kind}`.toLowerCase();
      const isInRow = (word: string) => (isDtype(word) ? shortDtype(word) === precision : text.includes(word));
      return words.every((word, index) => isInRow(word) || (node !== undefined && matchers[index](layers[node])));
    });
    this.shown.sort((first, second) => {
      const [a, b] = [column.key(first), column.key(second)];
      if (a == null || b == null) return Number(a == null) - Number(b == null); // what is not known comes last
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : compare(`${a}`, `${b}`));
    });
    this.columns.forEach((each, index) => {
      this.head.children[index].ariaSort = each !== column ? null : sign > 0 ? "ascending" : "descending";
    });
    this.summary.textContent = this.summary.title = this.summarise();
    this.grid.ariaRowCount = String(this.shown.length + 1);
    this.drawn.clear();
    while (this.head.nextSibling) this.head.nextSibling.remove(); // the head stays, and so does the focus in it
    this.grid.append(...this.lazy.list(this.shown, (entry, index) => this.row(entry, index)));
    if (!this.shown.length) this.grid.append(h("p", { class: "absent" }, "No layer matches."));
    this.grid.scrollTop = 0;
    this.update(false);
  }

  private summarise(): string {
    const [{ shown, entries }, [measure]] = [this, this.measures];
    const layers = count(entries.length, entries.length > this.owners.indices.length ? "row" : "layer");
    const some = shown.length < entries.length ? `${grouped(shown.length)} of ${layers}` : layers;
    if (!measure) return some;
    const total = sum(shown.map((entry) => entry.figures[measure.name]));
    return `${some}, ${measure.format(total)}: ${measure.source}`;
  }

  private row(entry: Entry, index: number): HTMLElement {
    const cells = this.columns.map(({ style, key, cell }) =>
      h("span", { role: "gridcell", class: style }, ...(cell?.(entry) ?? [String(key(entry) ?? "")])),
    );
    const place = { id: `layer-row-${index}`, "aria-rowindex": index + 2, "data-node": entry.name };
    const row = h("div", { role: "row", ...place, onclick: () => this.choose(entry) }, ...cells);
    this.drawn.set(entry, row);
    return row;
  }

  private choose(entry: Entry): void {
    const { node } = (this.cursor = entry);
    this.host.pick(node === undefined ? null : { kind: "node", stage: this.owners.engine.name, node }, this);
  }

  private move(step: number): void {
    const from = this.cursor ? this.shown.indexOf(this.cursor) : -1;
    const entry = this.shown[clamp(from + step, 0, this.shown.length - 1)];
    if (!entry) return;
    this.choose(entry);
    this.scrollTo(entry);
  }

  private scrollTo(entry: Entry): void {
    this.lazy.ensure(this.shown.indexOf(entry));
    this.update(false);
    reveal(this.grid, this.drawn.get(entry));
  }

  private save(): void {
    const { report, layers } = this.owners;
    const times = report.timing?.layers;
    const total = this.measures.find((measure) => measure.name === "time")?.total;
    const rows = this.shown.map(({ node, order, name, module, kind, precision, isOpaque, figures }): Cell[] => {
      const layer = node === undefined ? undefined : layers[node];
      const calls = (layer?.origins ?? []).map((origin) => callOf(report, origin));
      const owners = new Set(calls.map(({ name, stack }) => (stack.length ? place(report, stack[0]) : name)));
      const link = !calls.length ? UNOWNED : layer?.inferred ? "inferred" : "reported";
      const median = times?.statistic === "median" ? figures.time : times?.medians?.[node ?? -1];
      const share = total && figures.time != null ? (100 * figures.time) / total : null;
      const numbers = [figures.time, median, share, figures.FLOPs, figures.bytes];
      return [order, name, kind, precision, module, ...numbers, String(isOpaque), link, [...owners].join("; ")];
    });
    const heads = "order name type precision module time_ms median_ms percent flops bytes opaque link origins";
    download(`${report.name}-layers.csv`, "text/csv", csv([heads.split(" "), ...rows]));
  }

  update(scroll: boolean): void {
    const selected = this.host.selection.nodes(this.owners.engine);
    const isSelected = ({ node }: Entry) => node !== undefined && selected.has(node);
    if (scroll && selected.size && !(this.cursor && isSelected(this.cursor))) this.cursor = this.shown.find(isSelected);
    for (const [entry, row] of this.drawn) {
      setSelected(row, isSelected(entry));
      row.classList.toggle("cursor", entry === this.cursor);
    }
    this.grid.setAttribute("aria-activedescendant", (this.cursor && this.drawn.get(this.cursor)?.id) ?? "");
    if (scroll && selected.size && this.cursor) this.scrollTo(this.cursor);
  }

  dispose(): void {
    this.lazy.clear();
  }
}
