// Takes a fresh clone to the point where Deno runs, sets the host up, then runs a command. It needs only Node.
//
//   node infra/setup/bootstrap.mjs serving|testing|soaking|nothing [COMMAND...]
//
// The first word says what to set the host up for. Unless it is "nothing", set-up and the command run as root.
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

const self = fileURLToPath(import.meta.url);
const root = join(dirname(self), "../..");
const [purpose, ...command] = process.argv.slice(2);

if (purpose !== "nothing" && (process.platform !== "linux" || process.arch !== "x64")) {
  fail("Brood runs on x86-64 Linux. Use such a machine or VM, or deploy to one: npm run deploy -- user@host");
}
if (!npmPackagesAreCurrent()) {
  say("Installing npm packages (npm ci)");
  await runOrExit(["npm", "ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], { cwd: root });
}
if (purpose !== "nothing" && process.getuid() !== 0) {
  say("Installing packages and running VMs need root: asking sudo");
  const sudo = ["sudo", "--preserve-env", "--set-home", "env", `PATH=${process.env.PATH}`];
  await runOrExit([...sudo, process.execPath, self, purpose, ...command]);
} else {
  const systemDirs = ["/usr/local/sbin", "/usr/sbin", "/sbin"];
  process.env.PATH = [denoDir(), process.env.PATH, ...systemDirs].join(delimiter);
  process.env.DENO_NO_UPDATE_CHECK = "1";
  const setUp = ["deno", "run", "--allow-all", "--config", join(root, "deno.json"), join(root, "infra/setup/main.ts")];
  if (purpose !== "nothing") await runOrExit([...setUp, purpose, ...command]);
  if (command.length > 0) await runOrExit(command);
}

/** Compares the lock file with npm's record of what it installed, which it writes last. */
function npmPackagesAreCurrent() {
  const record = join(root, "node_modules/.package-lock.json");
  if (!existsSync(record)) return false;
  const packagesIn = (path) => JSON.parse(readFileSync(path, "utf8")).packages;
  const [wanted, installed] = [join(root, "package-lock.json"), record].map(packagesIn);
  return Object.entries(wanted).every(([path, { version, optional }]) =>
    path === "" || (path in installed ? installed[path].version === version : optional)
  );
}

/** The native binary's own package. The `deno` bin needs an install script, which npm may skip, to pass on signals. */
function denoDir() {
  const name = `@deno/${process.platform}-${process.arch}${process.platform === "linux" ? "-glibc" : ""}`;
  try {
    return dirname(createRequire(self).resolve(`${name}/package.json`));
  } catch {
    fail(`${name} is not installed. It needs glibc, and optional packages: npm ci --include=optional`);
  }
}

/** Runs a program, passing our signals on to it. If it fails, this process ends with its status. */
async function runOrExit([program, ...args], options = {}) {
  const child = spawn(program, args, { stdio: "inherit", ...options });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2"];
  const forward = (signal) => child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  child.on("error", (error) => {
    const remedy = program === "sudo" ? "Install sudo, or run this as root." : "Install it, or put it on PATH.";
    fail(error.code === "ENOENT" ? `Cannot find ${program}. ${remedy}` : `Cannot run ${program}: ${error.message}`);
  });
  const status = await new Promise((resolve) => {
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal]));
  });
  for (const signal of signals) process.off(signal, forward);
  if (status !== 0) process.exit(status);
}

function say(message) {
  console.error(`[setup] ${message}`);
}

function fail(message) {
  say(message);
  process.exit(1);
}
