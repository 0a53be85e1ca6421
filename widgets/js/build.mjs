// Makes one module. The layout worker is bundled first, and goes into it as a string.
import { build } from "esbuild";

const shared = { bundle: true, minify: true, target: "es2023" };
const worker = await build({ ...shared, entryPoints: ["src/graph/worker.ts"], write: false, logLevel: "error" });

await build({
  ...shared,
  entryPoints: ["src/index.ts"],
  outfile: "../tripscope_widgets/static/explorer.js",
  format: "esm",
  loader: { ".css": "text" },
  define: { WORKER_SOURCE: JSON.stringify(worker.outputFiles[0].text) },
});
