import { globSync } from "node:fs";
import { run } from "../sys/run.ts";
import { aptProxyVariables } from "./apt-proxy.ts";
import type { Progress } from "./cache.ts";
import { type SystemPackages, UNWANTED_SERVICES } from "./packages.ts";
import { runLogged } from "./run-logged.ts";

const NO_CLUSTER_DIR = "/etc/postgresql-common/createcluster.d";

export function missingPackages(packages: SystemPackages): string[] {
  return Object.entries(packages).filter(([, sign]) => !isPresent(sign)).map(([name]) => name);
}

/** Whether a program is on PATH, or an absolute pattern matches a file. */
export function isPresent(sign: string): boolean {
  const dirs = (Deno.env.get("PATH") ?? "").split(":");
  return globSync(sign.startsWith("/") ? sign : dirs.map((dir) => `${dir}/${sign}`)).length > 0;
}

/** Installs those of the packages that are missing. With none missing it starts no process. */
export async function ensureSystemPackages(packages: SystemPackages, progress: Progress): Promise<void> {
  const missing = missingPackages(packages);
  if (missing.length === 0) return;
  if (!isPresent("apt-get")) {
    const list = missing.map((name) => `${packages[name]} (Debian's ${name})`).join(", ");
    throw new Error(`This host has no apt-get. Install these with its own package manager, then try again: ${list}`);
  }

  progress(`Installing with apt-get: ${missing.join(" ")}`);
  await using undo = new AsyncDisposableStack();
  await keepServicesOff(missing, undo);
  const apt = (...args: string[]) =>
    runLogged(["apt-get", "--yes", "--option=DPkg::Lock::Timeout=600", ...args], (line) => {
      if (line.startsWith("Setting up ") && missing.includes(line.split(" ")[2])) progress(`  ${line}`);
    }, { ...aptProxyVariables(), DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1" });
  // An unrelated source that is down fails the update, yet the install may well work.
  await apt("update").catch(() => progress("  apt-get update failed; trying with the lists at hand"));
  // Finishes an installation that was interrupted, as apt-get refuses to run before that.
  await run(["dpkg", "--configure", "--pending"], { env: { DEBIAN_FRONTEND: "noninteractive" } }).catch(() => {});
  await apt("install", "--no-install-recommends", ...missing);
}

async function keepServicesOff(installing: readonly string[], undo: AsyncDisposableStack): Promise<void> {
  if (installing.includes("postgresql")) {
    await Deno.mkdir(NO_CLUSTER_DIR, { recursive: true });
    await Deno.writeTextFile(`${NO_CLUSTER_DIR}/brood.conf`, "create_main_cluster = false\n");
    undo.defer(() => Deno.remove(`${NO_CLUSTER_DIR}/brood.conf`));
  }
  if (!isPresent("/run/systemd/system")) return;
  for (const service of UNWANTED_SERVICES.filter((name) => installing.includes(name))) {
    await run(["systemctl", "mask", service]);
    undo.defer(async () => {
      await run(["systemctl", "unmask", service]);
      await run(["systemctl", "disable", service]).catch(() => {});
    });
  }
}
