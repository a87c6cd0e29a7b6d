// npm's `prepare` script. Bundles dist/ when the package is packed, or installed from a git URL. It needs only Node.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import process from "node:process";
import { bundle } from "./bundle.mjs";

const root = process.cwd();
const { env } = process;

// npm prepares a git URL by running `npm install` in a temporary clone, and lets `--global` leak into that. Without
// `--install-links`, it then reports success and leaves only a link to the clone, which it has deleted.
if (env._PACOTE_NO_PREPARE_ && env.npm_config_global === "true" && env.npm_config_install_links !== "true") {
  console.error("To install Brood globally from a git URL, add --install-links to the npm command.");
  process.exit(1);
}

// A checkout that is only installing its own dependencies runs from its sources.
const isPacking = ["pack", "publish"].includes(env.npm_command);
if (isPacking || realpathSync(env.INIT_CWD ?? root) !== root) {
  const home = existsSync("node_modules/esbuild") ? root : borrowEsbuild();
  await bundle(createRequire(`${home}/`)("esbuild"), root);
}

/** A fresh clone has no dependencies, and this is the only one that bundling needs. Returns where it now is. */
function borrowEsbuild() {
  const dir = mkdtempSync(`${tmpdir()}/brood-esbuild-`);
  process.on("exit", () => rmSync(dir, { recursive: true, force: true }));
  const { esbuild } = JSON.parse(readFileSync("package.json", "utf8")).dependencies;
  const flags = ["--global=false", "--dry-run=false", "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync("npm", ["install", "--prefix", dir, ...flags, `esbuild@${esbuild}`], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  return dir;
}
