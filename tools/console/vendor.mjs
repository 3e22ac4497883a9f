// Writes the console's libraries to static/vendor, from the versions that package.json pins.
// With --check it writes nothing, and fails if that folder differs.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const vendor = new URL("../../services/router/console/static/vendor/", import.meta.url);

const modules = [
  { name: "preact", from: "preact", file: "dist/preact.mjs", types: "preact" },
  { name: "hooks", from: "preact", file: "hooks/dist/hooks.mjs", types: "preact/hooks" },
  { name: "marked", from: "marked", file: "lib/marked.esm.js", types: "marked" },
];

const read = (path, base = import.meta.url) => readFileSync(new URL(path, base), "utf8");

function wantedFiles() {
  const files = new Map();
  for (const { name, from, file, types } of modules) {
    const { version } = JSON.parse(read(`node_modules/${from}/package.json`));
    const header = `// ${from} ${version}, written by tools/console/vendor.mjs. Its licence is in ${from}.LICENSE.\n`;
    // A browser finds a module only by its path, unless an inline import map helps, which the policy forbids.
    const source = read(`node_modules/${from}/${file}`)
      .replace('from"preact"', 'from"./preact.js"')
      .replace(/^\/\/# sourceMappingURL=.*\n?/m, "");
    files.set(`${name}.js`, header + source);
    files.set(`${name}.d.ts`, `export * from "${types}";\n`);
    files.set(`${from}.LICENSE`, read(`node_modules/${from}/LICENSE`));
  }
  return files;
}

function check(files) {
  const found = new Map(readdirSync(vendor).map((name) => [name, read(name, vendor)]));
  const names = new Set([...files.keys(), ...found.keys()]);
  const outdated = [...names].filter((name) => files.get(name) !== found.get(name));
  if (outdated.length === 0) return;
  console.error(`static/vendor is out of date (${outdated.join(", ")}): run npm run vendor in tools/console`);
  process.exitCode = 1;
}

function write(files) {
  rmSync(vendor, { recursive: true, force: true });
  mkdirSync(vendor);
  for (const [name, text] of files) writeFileSync(new URL(name, vendor), text);
}

if (process.argv.includes("--check")) check(wantedFiles());
else write(wantedFiles());
