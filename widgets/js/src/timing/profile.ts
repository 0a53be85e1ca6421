// One sheet with the headline figures, the totals, and the plots that there is data for.

import { type Child, h, hint, prose } from "../base/dom";
import { duration, percent } from "../base/figures";
import { count, grouped } from "../base/text";
import { sum } from "../base/totalling";
import { tile } from "../kit/chips";
import type { Host, View } from "../kit/feature";
import type { StageNode, Timing } from "../report/report";
import { type Bars, measureChooser } from "./bars";
import { distribution, isSampled, sweepPlot } from "./latency";
import { exact, type Measure, type Owners, whole } from "./measure";
import type { Plot } from "./plot";
import { pointsOf, Roofline } from "./roofline";
import { totals } from "./totals";

const CAPTIONS = { time: "sum of the layers", FLOPs: "computed", bytes: "read and written" };

function howToMeasure({ report }: Host): string {
  const { runnable, trtexec } = report;
  if (runnable && !runnable.lack) return "Press Run, or call `x.profile()`.";
  const lack = runnable ? `The engine cannot run here, because ${runnable.lack}. ` : "";
  if (!trtexec) return `${lack}Run trtexec with \`--exportProfile=profile.json\`, and give that file to \`x.attach\`.`;
  const saving = trtexec.is_saved ? "" : `Call \`x.save("${trtexec.file}")\`. `;
  return `${lack}${saving}Where there is a GPU, run \`${trtexec.command}\`. Give the files that it writes to \`x.attach\`.`;
}

/** How much of the time has reached the model. */
function linked({ owners, values, total }: Measure): string {
  const { layers, indices, report } = owners;
  if (report.stages.length === 1) return "";
  const share = (isCounted: (layer: StageNode) => unknown) =>
    percent(sum(indices.map((index) => (isCounted(layers[index]) ? values[index] : 0))), total);
  const all = share(({ origins }) => origins.length);
  return ` Of the sum, ${all} is linked to the model, and ${share(({ origins, inferred }) => origins.length && inferred)} is so by inference.`;
}

function conditions({ machine, inputs, made_up }: Timing): Child {
  if (!machine) return undefined;
  const given = inputs.map(({ name, dtype, shape, values }) =>
    values && !shape.length ? `${name} = ${values}` : `${name}: ${dtype}[${shape.join(", ")}]`,
  );
  const { gpu, tensorrt, cuda_driver, cupy } = machine;
  const stated = [gpu, tensorrt, cuda_driver && `CUDA ${cuda_driver} driver`, cupy && `CuPy ${cupy}`];
  const versions = stated.filter(Boolean).join(", ");
  const shapes = [" On ", h("code", {}, given.join(", ")), made_up ? ", with made-up values." : "."];
  return h("p", { class: "caption" }, `${versions}.`, ...(given.length ? shapes : []));
}

export class Profile implements View {
  readonly element: HTMLElement;
  private readonly totals = h("div", { class: "totals" });
  private readonly plots: Plot[] = [];
  private readonly roofline?: Roofline;
  private bars: Bars[] = [];

  constructor(
    private readonly host: Host,
    private readonly owners: Owners,
    private readonly measures: Measure[],
  ) {
    const points = pointsOf(owners.report.timing);
    if (points.length) this.roofline = new Roofline(host, owners, points, measures[0]);
    const sections = [this.headline(), ...this.runs()];
    if (measures.length) {
      const chooser = measureChooser(measures, (measure) => this.show(measure));
      sections.push(h("div", { class: "wide divider" }, h("h3", {}, "Totals"), ...chooser), this.totals);
    }
    const sheet = h("div", { class: "sheet cards scroll", tabindex: -1 }, ...sections, this.roofline?.element);
    this.element = h("div", { class: "timing" }, sheet);
  }

  private headline(): HTMLElement {
    const { measures, owners } = this;
    const { timing } = owners.report;
    const latency = timing?.latency;
    const sums = measures.map((measure) => {
      const tally = measure.tally(whole(owners.indices), false) ?? exact(0);
      const note = tally.isPartial ? " Some layers have no figure, and are left out." : "";
      return tile(
        measure.text({ ...tally, value: measure.total }),
        CAPTIONS[measure.name],
        `${measure.source}.${note}`,
      );
    });
    const unmeasured = [h("b", {}, "No layer has been timed. "), ...prose(howToMeasure(this.host))];
    const overhead = "The sum is not the latency: timing each layer costs time, and layers may overlap.";
    return h(
      "section",
      { class: "wide" },
      h(
        "div",
        { class: "figures" },
        !!latency && tile(duration(latency.median), "median latency", latency.source),
        ...sums,
        tile(grouped(owners.indices.length), owners.indices.length === 1 ? "layer" : "layers"),
      ),
      !!timing && conditions(timing),
      timing?.layers
        ? h("p", { class: "caption" }, overhead, linked(measures[0]))
        : h("p", { class: "advice" }, ...unmeasured),
    );
  }

  private runs(): HTMLElement[] {
    const { latency, sweep } = this.owners.report.timing ?? {};
    const sections: HTMLElement[] = [];
    const add = (title: string, remark: string, plot: Plot, caption: string) => {
      this.plots.push(plot);
      const heading = h("h3", {}, title, hint(remark));
      const style = isSampled(latency) && sweep ? "" : "wide";
      sections.push(h("section", { class: style }, heading, plot.element, h("p", { class: "caption" }, caption)));
    };
    if (isSampled(latency)) {
      const { p5, median, p95, runs, source, histogram } = latency;
      const remark = `p5 ${duration(p5, 1)} · median ${duration(median, 1)} · p95 ${duration(p95, 1)}`;
      const beyond = histogram.above ? ` The plot leaves out ${count(histogram.above, "slower run")}.` : "";
      const caption = `${count(runs, "run")}: ${source}. The band is p5 to p95.${beyond}`;
      add("Latency", remark, distribution(latency), caption);
    }
    if (sweep) add("Sweep", sweep.dimension, sweepPlot(sweep), "The median of whole runs. The band is p5 to p95.");
    return sections;
  }

  private show(measure: Measure): void {
    const made = totals(this.host, measure);
    this.bars = made.map(([, bars]) => bars);
    this.totals.replaceChildren(...made.map(([section]) => section));
  }

  update(): void {
    for (const each of [...this.bars, this.roofline]) each?.update();
  }

  dispose(): void {
    for (const each of [...this.plots, this.roofline]) each?.dispose();
  }
}
