// The adapter for a saved page, which may hold several reports.

import { h } from "./dom";
import { Explorer } from "./explorer";
import { decode, type Report } from "./report";

export async function mountPage(parent: HTMLElement, gzipped: BufferSource): Promise<void> {
  const reports = await decode<Report[]>(gzipped);
  const options = reports.map((report, index) => h("option", {}, `${index + 1} of ${reports.length}: ${report.name}`));
  const chooser = h("select", { "aria-label": "Compiled function", onchange: () => show() }, ...options);
  let explorer: Explorer | undefined;
  let container: HTMLElement | undefined;

  function show(): void {
    explorer?.dispose();
    container?.remove();
    container = parent.appendChild(h("div", { class: "tripscope page" }));
    explorer = new Explorer(container, reports[chooser.selectedIndex], reports.length > 1 ? chooser : undefined);
  }
  show();
}
