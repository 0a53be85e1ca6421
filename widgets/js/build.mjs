// Makes one module for the widget and one for the saved page. The layout worker is bundled first, and goes into each
// gzipped, so that the main thread need not parse it.
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const shared = { bundle: true, minify: true, target: "es2023" };
const worker = await build({
  ...shared,
  entryPoints: ["src/graph/worker.ts"],
  banner: { js: "postMessage({});" }, // that it has started, before it loads Graphviz
  write: false,
  logLevel: "error",
});

await build({
  ...shared,
  entryPoints: ["src/widget.ts", "src/page.ts"],
  outdir: "../tripscope_widgets/static",
  format: "esm",
  loader: { ".css": "text" },
  define: { PACKED_WORKER: JSON.stringify(gzipSync(worker.outputFiles[0].contents).toString("base64")) },
});
