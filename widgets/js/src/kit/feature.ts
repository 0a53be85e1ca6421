// What a view may ask of the explorer, and what a feature, such as timing or debugging, may add to it.

import type { Child } from "../base/dom";
import type { Line, Report, Stage, Task } from "../report/report";
import type { Pick, Selection } from "../report/selection";

/** The tabs that the explorer itself adds to the stages. */
export const OVERVIEW = "overview";
export const CHECKS = "checks";

export interface Host {
  /** It is replaced as stages and sections arrive. A part that has not changed stays the same object. */
  readonly report: Report;
  readonly selection: Selection;
  /** The overlay that is showing. */
  readonly overlay: Overlay | undefined;
  /** What all the features say under lines of the source, and propose on the overview. */
  readonly features: { remarks: LineRemark[]; offers: Offer[] };
  /** What the kernel is doing in the background, and what failed there. */
  readonly tasks: Task[];
  /** Whether there is a kernel to ask. It turns false if the kernel is restarted or dies. */
  readonly live: boolean;
  /** The stage that the user last opened or picked in. */
  readonly stage: Stage;
  /** Selects, and every view but `from` scrolls there. */
  pick(pick: Pick | null, from?: View): void;
  /** Shows a stage or a panel, by its name. */
  open(tab: string): void;
  /** Like `open`, but it leaves a panel where it is if another pane has a stage. */
  showStage(name: string): void;
  /** Shows a stage or a panel beside the active pane, or in it if there is no room for two. */
  beside(tab: string): void;
  /** Colours the source and the graphs with the overlay of this name, or with none. */
  showOverlay(name: string | null): void;
  /** Calls one of the exploration's `_requests`. It rejects with the error's message. */
  request<T>(method: string, parameters?: object): Promise<T>;
}

export interface View {
  readonly element: HTMLElement;
  /** Shows the host's selection and report. With `scroll`, it brings the selection into view. */
  update(scroll: boolean): void;
  /** It is called when the host's `tasks` have changed. */
  showTasks?(): void;
  dispose?(): void;
}

/** A tab after the stages, which opens in a pane as they do. */
export interface Panel {
  name: string;
  /** A few characters for the tab, such as a count. */
  figure: string;
  /** Whether the figure is shown as a failure. */
  hasFailed?: boolean;
  /** It is called when the panel is opened. The view keeps the user's place for as long as this is the same function. */
  view(host: Host): View;
}

export interface Heat {
  /** From 0 to 1. */
  level: number;
  /** If it is given, a graph sets the level by comparing this with the amounts of the other boxes that it draws. */
  amount?: number;
  /** A few characters that say the same as the colour, such as "~12 µs". */
  text: string;
  /** A CSS colour, for an overlay that tells kinds apart and not amounts. */
  color?: string;
}

export interface Overlay {
  name: string;
  /** One sentence: what the figures are, and where they came from. */
  legend: string;
  /** What each colour stands for, if its heats have colours of their own. */
  key?: { color: string; text: string }[];
  /** For a box of a graph, which is one node or all the nodes of a closed module. */
  nodes(stage: Stage, nodes: number[]): Heat | undefined;
  /** For a module and all that is inside it, if that is not just what `nodes` gives for its nodes. */
  module?(path: string): Heat | undefined;
  line(line: Line): Heat | undefined;
}

export interface LineRemark {
  /** It goes under the line on which this expression starts. */
  frame: number;
  tone: "error" | "warning" | "note";
  title: string;
  /** What it has between backticks is shown as code. */
  message: string;
}

/** A button on the overview. */
export interface Offer {
  label: string;
  accept(): void;
}

/** A term and its description, for the inspector. */
export type Row = [term: string, ...description: Child[]];

export interface Parts {
  panels?: Panel[];
  overlays?: Overlay[];
  /** The overlay to start with, unless the user has chosen one. */
  preferred?: string;
  /** For the selection. It is called whenever that changes. */
  rows?(): Row[];
  remarks?: LineRemark[];
  offers?: Offer[];
  /** A few controls for the toolbar, which is 30 px high. */
  controls?: View;
}

export interface Feature {
  /** The report's fields that it reads. */
  sections: (keyof Report)[];
  /** It is called once all stages that there are have loaded, and again when a stage or one of `sections` changes. */
  parts(host: Host): Parts;
  /** CSS, which may use the variables and the classes of styles/base.css. */
  styles: string;
}
