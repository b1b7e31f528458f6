// Builds the two hosts of one panel: a widget inside the Python package, and the JupyterLab extension in dist/.
import { build } from "esbuild";
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";

const common = { bundle: true, format: "esm", target: "es2022", loader: { ".woff2": "dataurl" }, logLevel: "warning" };

await build({
  ...common,
  entryPoints: { widget: "src/widget.ts" },
  outdir: "../diploid_kernel/panel/static",
  minify: true,
});
await build({ ...common, entryPoints: ["style/index.css"], outfile: "../diploid_kernel/panel/static/widget.css" });

rmSync("lib", { recursive: true, force: true });
await build({ ...common, entryPoints: ["style/index.css"], outfile: "lib/index.css" });
await build({ ...common, entryPoints: ["src/lab/index.ts"], outdir: "lib", splitting: true, packages: "external" });
execFileSync(process.execPath, [
  "node_modules/@jupyter/builder/lib/build-labextension.js",
  "--core-package-file=node_modules/@jupyterlab/core-meta/core.package.json",
  ".",
]);
