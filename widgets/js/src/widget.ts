// The adapter for anywidget, and the only file that knows of notebooks.

import { h } from "./dom";
import { Explorer } from "./explorer";
import { decode, type Report } from "./report";

interface Model {
  get(name: "_report"): DataView<ArrayBuffer>;
  on(event: string, listener: () => void): void;
  off(event: string, listener: () => void): void;
}

function colorScheme(): string {
  const { dataset, classList } = document.body;
  if (dataset.jpThemeLight) return dataset.jpThemeLight === "true" ? "light" : "dark";
  return classList.contains("vscode-dark") ? "dark" : classList.contains("vscode-light") ? "light" : "light dark";
}

function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  const container = h("div", { class: "tripscope", "data-lm-suppress-shortcuts": true });
  el.append(container);

  const followTheme = () => (container.style.colorScheme = colorScheme());
  const themes = new MutationObserver(followTheme);
  themes.observe(document.body, { attributeFilter: ["data-jp-theme-light", "class"] });
  followTheme();

  let explorer: Explorer | undefined;
  let latest = 0;
  const load = async () => {
    const [bytes, turn] = [model.get("_report"), ++latest];
    const report = bytes.byteLength ? await decode<Report>(bytes) : undefined;
    if (!report || turn !== latest) return;
    if (explorer) explorer.show(report);
    else explorer = new Explorer(container, report);
  };
  model.on("change:_report", load);
  void load();

  return () => {
    latest += 1;
    model.off("change:_report", load);
    themes.disconnect();
    explorer?.dispose();
  };
}

export default { render };
