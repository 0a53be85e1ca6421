// The adapter for a saved page, which may hold several reports, or two and their comparison. It keeps the view in the URL.

import { h } from "./base/dom";
import { groupBy } from "./base/lists";
import { fromBase64 } from "./base/packed";
import { ComparisonView } from "./comparing/view";
import { Assembler, unpack } from "./report/parts";
import { fromTrait, toTrait } from "./report/trait";
import { type Address, fromFragment, toFragment } from "./shell/address";
import { Explorer } from "./shell/explorer";

/** Browsers refuse a page that changes its URL more often than this. */
const URL_INTERVAL_MS = 320;
const SOON_MS = 50;

type Scripts = Map<string, HTMLElement>;

function contents(script: HTMLElement | undefined): BufferSource {
  if (!script) throw new Error("a part is missing");
  return fromBase64(script.textContent ?? "");
}

/** Calls `act` soon, when the next frame is out of the way, and at most once in each interval. */
function throttled(act: () => void, interval: number): () => void {
  let [isDue, last] = [false, -Infinity];
  const run = () => {
    [isDue, last] = [false, performance.now()];
    act();
  };
  return () => {
    if (!isDue) setTimeout(run, Math.max(SOON_MS, last + interval - performance.now()));
    isDue = true;
  };
}

class Page {
  private readonly reports: Scripts[];
  private readonly notice: Element;
  private chooser?: HTMLSelectElement;
  private shown?: { index: number; explorer: Explorer; container: HTMLElement; isLoaded: boolean };

  constructor(private readonly parent: HTMLElement) {
    const scripts = parent.querySelectorAll<HTMLElement>("script[data-report]");
    this.reports = [...groupBy(scripts, (script) => script.dataset.report).values()].map(
      (parts) => new Map(parts.map((script) => [script.dataset.part ?? "", script])),
    );
    this.notice = parent.querySelector("#tripscope-notice") ?? h("p");
  }

  async start(): Promise<void> {
    if (this.reports[0]?.has("comparison")) return this.compare().catch((error) => this.refuse(error));
    if (this.reports.length > 1) await this.makeChooser().catch((error) => this.refuse(error));
    // By the time of the event, a pending `updateUrl` may have put the old view back in `location`.
    window.addEventListener("hashchange", ({ newURL }) => this.go(fromFragment(new URL(newURL).hash)));
    await this.go(fromFragment(location.hash));
  }

  private async compare(): Promise<void> {
    const container = h("div", { class: "tripscope page" });
    const packed = this.reports.map((parts) =>
      Object.fromEntries([...parts].map(([name, each]) => [name, contents(each)])),
    );
    this.parent.append(container);
    await new ComparisonView(container).show(packed).catch((error) => {
      container.remove();
      throw error;
    });
    this.notice.remove();
  }

  private async makeChooser(): Promise<void> {
    const heads = await Promise.all(this.reports.map((parts) => unpack(contents(parts.get("head")))));
    const options = heads.map(({ name }, index) => h("option", {}, `${index + 1} of ${heads.length}: ${String(name)}`));
    const onchange = async () => {
      await this.go({ report: this.chooser?.selectedIndex ?? 0, panes: [], selection: null });
      this.chooser?.focus();
    };
    this.chooser = h("select", { "aria-label": "Compiled function", onchange }, ...options);
  }

  private readonly updateUrl = throttled(() => {
    if (!this.shown?.isLoaded || location.protocol === "about:") return; // a frame's `srcdoc` has no URL to change
    const { explorer, index } = this.shown;
    const selection = toTrait(explorer.report, explorer.selection.pick);
    history.replaceState(null, "", toFragment({ ...explorer.arrangement, report: index, selection }));
  }, URL_INTERVAL_MS);

  private async go(address: Address): Promise<void> {
    const index = this.reports[address.report] ? address.report : 0;
    if (this.shown?.index !== index) await this.load(index).catch((error) => this.refuse(error));
    if (this.shown?.index !== index || !this.shown.isLoaded) return;
    const { explorer } = this.shown;
    if (address.panes.length || address.overlay !== undefined) explorer.arrange(address);
    const pick = fromTrait(explorer.report, address.selection);
    if (pick && address.panes.length) explorer.pick(pick);
    else if (pick) explorer.follow(pick);
    else if (address.panes.length) explorer.pick(null);
    if (location.hash || index || explorer.selection.pick) this.updateUrl();
  }

  private async load(index: number): Promise<void> {
    this.close();
    const container = h("div", { class: "tripscope page" });
    const { chooser, updateUrl } = this;
    if (chooser) chooser.selectedIndex = index;
    const explorer = new Explorer(container, { heading: chooser, picked: updateUrl, rearranged: updateUrl });
    const shown = { index, explorer, container, isLoaded: false };
    this.shown = shown;
    this.notice.remove();
    this.parent.append(container);
    if (window.self === window.top) explorer.root.focus(); // so that the keys work from the start
    const assembler = new Assembler(
      (name) => contents(this.reports[index].get(name)),
      (report, isComplete) => container.isConnected && explorer.show(report, isComplete),
    );
    await assembler.load(Object.fromEntries([...this.reports[index].keys()].map((name) => [name, 1])));
    shown.isLoaded = true;
  }

  private close(): void {
    this.shown?.explorer.dispose();
    this.shown?.container.remove();
    this.shown = undefined;
  }

  private refuse(error: unknown): void {
    this.close();
    this.notice.textContent = `This page is damaged, and cannot be shown (${String(error)}).`;
    this.parent.append(this.notice);
    console.error(error);
  }
}

await new Page(document.body).start();
