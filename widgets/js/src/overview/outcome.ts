// The top of the overview: whether the model built and for which GPU, or why it did not, and the engine's figures.

import { type Child, h, hint, prose } from "../base/dom";
import { amount, duration, percent, relativeError, size } from "../base/figures";
import { positions } from "../base/lists";
import { count, grouped } from "../base/text";
import { sum } from "../base/totalling";
import { action, chip, nodeChips, swatch, tile } from "../kit/chips";
import { CHECKS, type Host } from "../kit/feature";
import { paragraphs } from "../kit/messages";
import { excerpt, failureOf, isPass, place, readyStage, type Stage, stageTitle } from "../report/report";
import { colorOf, PRECISION } from "./precision";

const MOST_FAULTY = 6;

function verdict(style: string, title: string, ...more: Child[]): HTMLElement {
  return h("section", { class: `verdict ${style}` }, h("h3", {}, title), ...more);
}

function failure(host: Host, message: string, [frame]: number[]): HTMLElement {
  const { report } = host;
  const failed = report.stages.find(({ status }) => status === "failed");
  const faulty = report.stages
    .map((stage) => ({ stage, nodes: positions(stage.nodes, (node) => node.problem) }))
    .find(({ nodes }) => nodes.length);
  const [cause, ...details] = message.split("\n");
  const rest = details.join("\n");
  const isExplained = report.findings.some((finding) => rest.includes(finding.message));
  const where = frame === undefined ? "" : place(report, frame);
  const leads = [
    where &&
      chip(excerpt(report, frame) || report.frames[frame].function, where, () =>
        host.pick({ kind: "expression", frame }),
      ),
    ...(faulty ? nodeChips(host, faulty.stage, faulty.nodes, MOST_FAULTY) : []),
    report.checks.some((check) => !check.passed) && chip("The check that failed", "", () => host.open(CHECKS)),
  ];
  const title =
    failed?.name === "engine"
      ? "The build failed"
      : `Stopped ${failed ? `at the ${stageTitle(failed)} stage` : "by an error"}`;
  return verdict(
    "failed",
    `✗ ${title}`,
    h("p", {}, ...prose(cause)),
    h("div", { class: "leads" }, ...leads),
    ...(isExplained ? paragraphs(rest) : [rest && h("pre", { tabindex: 0 }, rest.replace(/^\n+|^ {2}/gm, ""))]),
  );
}

export function outcome(host: Host): HTMLElement {
  const [error, { stages }] = [failureOf(host.report), host.report];
  if (error) return failure(host, error.message, error.stack);
  const last = stages[stages.length - 1];
  const summary = h("p", { class: "hint" }, last.summary);
  if (last.status === "ready" || last.status === "loading") {
    if (last.name !== "engine") return verdict("", `Lowered as far as the ${stageTitle(last)} stage`, summary);
    const title = last.target ? `✓ Built for ${last.target}` : "✓ Built, for a GPU that is not recorded";
    return verdict("built", title, summary);
  }
  if (stages.some(({ status }) => status === "cancelled")) return verdict("", "The build was cancelled", summary);
  if (last.status === "building" && host.live) return verdict("working", "Building the engine…");
  const task = host.tasks.find(({ error }) => !error);
  if (task) return verdict("working", `${task.label}…`, h("p", { class: "hint" }, "The engine is still to come."));
  return verdict("", host.live ? "The engine has not been built yet" : "This was saved before the engine was built");
}

/** The engine's size, memory and time. While there is no engine, the sizes of the stages that there are. */
export function figures(host: Host): HTMLElement {
  const { report } = host;
  const engine = readyStage(report, "engine");
  if (!engine) {
    const made = report.stages.filter((stage) => stage.status === "ready" && !isPass(stage));
    const sizes = made.map(({ name, size }) => tile(grouped(size), `ops in ${name}`, "", () => host.open(name)));
    return h("section", { class: "tiles" }, ...sizes);
  }
  const { memory, size: layers } = engine;
  const { timing, overview, conversion } = report;
  const [latency, costs] = [timing?.latency, overview?.costs];
  const flops = sum(overview?.precisions.map((each) => each.flops) ?? []);
  const opens = (tab: string) => () => host.open(tab);
  return h(
    "section",
    { class: "tiles" },
    layers > 0 && tile(grouped(layers), layers === 1 ? "layer" : "layers", "Open the engine", opens(engine.name)),
    memory && tile(size(memory.weights), "weights", "As TensorRT states it"),
    memory && tile(size(memory.activations), "activations", "For one execution context, at the largest shapes"),
    flops > 0 && tile(amount(flops, "FLOP"), "of work", "Counted from the shapes, not measured", opens("profile")),
    conversion?.is_result &&
      tile(relativeError(conversion.error), `error in ${conversion.dtype}`, conversion.note, opens("convert")),
    latency
      ? tile(duration(latency.median), "median latency", latency.source, opens("profile"))
      : costs?.measure === "time" && tile(duration(costs.total), "in all layers", costs.source, opens("profile")),
  );
}

/** A bar of the engine's FLOPs by precision, or of its layers if no FLOPs are known. */
export function precisions(host: Host, engine: Stage): Child {
  const totals = host.report.overview?.precisions ?? [];
  if (!totals.some(({ dtype }) => dtype)) return undefined;
  const flops = sum(totals.map((each) => each.flops));
  const segments = totals.map((each) => {
    const length = flops ? (1000 * each.flops) / flops : each.layers;
    return h("i", { style: `flex-grow: ${length}; background: ${colorOf(each.dtype)}` });
  });
  const shown = totals.filter(({ dtype, flops: part }) => dtype || part);
  const entries = shown.map(({ dtype, layers, flops: part }) => {
    const title = dtype ?? "not known";
    const onclick = () => {
      const nodes = positions(engine.nodes, (node) => node.role !== "input" && (node.precision ?? null) === dtype);
      host.showOverlay(PRECISION);
      host.showStage(engine.name);
      host.pick({ kind: "nodes", stage: engine.name, nodes, title });
    };
    return h(
      "button",
      { class: "entry", onclick, title: flops ? amount(part, "FLOP") : undefined },
      swatch(colorOf(dtype)),
      h("b", {}, title),
      part > 0 && h("span", {}, percent(part, flops)),
      hint(count(layers, "layer")),
    );
  });
  const offers = host.features.offers.map(({ label, accept }) => action(label, accept));
  const stack = h("span", { class: "stack", "aria-hidden": true }, ...segments);
  const heading = h("h3", {}, "Precision", h("small", {}, `share of the ${flops ? "FLOPs" : "layers"}`), stack);
  return h("section", { class: "precisions" }, heading, h("div", { class: "entries" }, ...entries, ...offers));
}
