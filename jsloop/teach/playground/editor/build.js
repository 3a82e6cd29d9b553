// Writes the bundle, and beside it the licence of each package that went into it.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  entryPoints: ["index.js"],
  outfile: "../files/editor.min.js",
  banner: { js: "// CodeMirror, under the MIT licence: see editor.LICENSE.md. Built from ../editor/." },
  bundle: true,
  minify: true,
  metafile: true,
});
const folders = Object.keys(metafile.inputs).flatMap((file) => file.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
const licences = [...new Set(folders)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`));
  return `## ${name} ${version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});
writeFileSync("../files/editor.LICENSE.md", ["# The packages in editor.min.js\n", ...licences].join("\n"));
rmSync("node_modules", { recursive: true }); // or it would end up in the wheel
