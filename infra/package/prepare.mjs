// npm's `prepare` script. Bundles dist/ when the package is packed, or installed from a git URL. It needs only Node.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

const root = process.cwd();
const { env } = process;

if (env._PACOTE_NO_PREPARE_ && env.npm_config_global === "true") undoGlobalLink();

// A checkout that is only installing its own dependencies runs from its sources.
const isPacking = ["pack", "publish"].includes(env.npm_command);
if (isPacking || realpathSync(env.INIT_CWD ?? root) !== root) {
  if (!existsSync("node_modules/esbuild")) {
    const flags = ["--global=false", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--dry-run=false"];
    execFileSync("npm", ["ci", "--prefix", root, ...flags], { stdio: ["ignore", process.stderr, "inherit"] });
  }
  await (await import("./bundle.mjs")).bundle(root);
}

/**
 * For `npm install --global <git URL>`, npm runs `npm install` in a temporary clone and lets `--global` leak into it.
 * That replaces the directory that is about to receive the package with a link to the clone, which is then deleted.
 */
function undoGlobalLink() {
  const destination = join(env.npm_config_global_prefix, "lib/node_modules", env.npm_package_name);
  if (!lstatSync(destination, { throwIfNoEntry: false })?.isSymbolicLink() || realpathSync(destination) !== root) {
    return;
  }
  unlinkSync(destination);
  mkdirSync(destination);
}
