// What the features add to the explorer, kept up to date with the report.

import { areSame } from "../base/lists";
import { converting } from "../converting";
import { debugging } from "../debugging";
import type { Feature, Host, LineRemark, Offer, Overlay, Panel, Parts, Row, View } from "../kit/feature";
import { overview } from "../overview";
import type { Report } from "../report/report";
import { running, timing } from "../timing";

const FEATURES: Feature[] = [debugging, timing, running, overview, converting];

export const featureStyles = FEATURES.map((feature) => feature.styles).join("\n");

/** What a feature's parts are made from. The findings and the error come anew with every change, so their text counts. */
function inputsOf({ sections }: Feature, report: Report): unknown[] {
  const input = (name: keyof Report) =>
    name === "findings" || name === "error" ? JSON.stringify(report[name]) : report[name];
  return [...report.stages, ...sections.map(input)];
}

export class Features {
  panels: Panel[] = [];
  overlays: Overlay[] = [];
  preferred?: string;
  controls: View[] = [];
  offers: Offer[] = [];
  remarks: LineRemark[] = [];
  private readonly made = new Map<Feature, { inputs: unknown[]; parts: Parts }>();

  /** Asks again each feature whose inputs have changed. */
  refresh(host: Host): void {
    for (const feature of FEATURES) {
      const inputs = inputsOf(feature, host.report);
      if (areSame(inputs, this.made.get(feature)?.inputs ?? [])) continue;
      this.made.set(feature, { inputs, parts: feature.parts(host) });
    }
    this.panels = this.all((parts) => parts.panels);
    this.overlays = this.all((parts) => parts.overlays);
    this.preferred = this.all((parts) => parts.preferred).at(-1);
    this.controls = this.all((parts) => parts.controls);
    this.offers = this.all((parts) => parts.offers);
    this.remarks = this.all((parts) => parts.remarks);
  }

  private all<T>(of: (parts: Parts) => T | T[] | undefined): T[] {
    return [...this.made.values()].flatMap(({ parts }) => of(parts) ?? []);
  }

  rows(): Row[] {
    return this.all<Row>((parts) => parts.rows?.());
  }
}
