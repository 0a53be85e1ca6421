// Makes one module. The layout worker is bundled first, and goes into it gzipped, so that the page need not parse it.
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
  entryPoints: ["src/index.ts"],
  outfile: "../tripscope_widgets/static/explorer.js",
  format: "esm",
  loader: { ".css": "text" },
  define: { PACKED_WORKER: JSON.stringify(gzipSync(worker.outputFiles[0].contents).toString("base64")) },
});
