// Runs Graphviz off the main thread.

import { instance } from "@viz-js/viz";

const viz = instance();
// WebAssembly is compiled as it is first run. This gets that done while the main thread is still reading the report.
viz.then(
  (ready) => ready.renderJSON('digraph { node [shape=box, label=""]; edge [headport=n]; 0 -> 1 -> 2; 0 -> 2 }'),
  () => {}, // the first request reports it
);

onmessage = async ({ data: { id, dot } }: MessageEvent<{ id: number; dot: string }>) => {
  try {
    postMessage({ id, result: (await viz).renderJSON(dot) });
  } catch (error) {
    postMessage({ id, error: String(error) });
  }
};
