// Runs Graphviz off the main thread.

import { instance } from "@viz-js/viz";

const viz = instance();

onmessage = async ({ data: { id, dot } }: MessageEvent<{ id: number; dot: string }>) => {
  try {
    postMessage({ id, result: (await viz).renderJSON(dot) });
  } catch (error) {
    postMessage({ id, error: String(error) });
  }
};
