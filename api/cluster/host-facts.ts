import { statfsSync } from "node:fs";
import { cpus } from "node:os";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { run } from "../../vmm/sys/run.ts";
import type { NodeFacts } from "../db/schema/index.ts";

/** The CPU's use is averaged over at least this long. */
const CPU_WINDOW_MS = 1000;

/** Gives a function that describes this host, for those who list the nodes. No decision rests on it. */
export async function watchHostFacts(dataDir: string): Promise<() => NodeFacts> {
  const cpuinfo = await Deno.readTextFile("/proc/cpuinfo");
  const field = (name: string): string => new RegExp(`^${name}\\s*: (.*)$`, "m").exec(cpuinfo)?.[1] ?? "unknown";
  const cpu = { cpuFamily: field("cpu family"), cpuModel: field("model"), cpuModelName: field("model name") };
  const found = await run(["findmnt", "--json", "--output", "TARGET,SOURCE,FSTYPE", "--target", dataDir]);
  const { target: mountPoint, source: device, fstype: filesystemType } = JSON.parse(found).filesystems.at(-1);
  // A release that was copied or installed has no history.
  const commit = await run(["git", `--git-dir=${packageFile(".git")}`, "rev-parse", "HEAD"]).catch(() => "unknown");
  const fixed = {
    instanceId: randomId(),
    commit: commit.trim(),
    machine: { ...cpu, cpuArchitecture: Deno.build.arch },
  };

  let [last, cpuPercent] = [cpuTimes(), 0];
  return () => {
    if (Date.now() - last.atMs >= CPU_WINDOW_MS) {
      const now = cpuTimes();
      cpuPercent = Math.round(100 * (now.busyMs - last.busyMs) / (now.totalMs - last.totalMs)) || 0;
      last = now;
    }
    const { blocks, bfree, bsize } = statfsSync(dataDir);
    const disk = {
      mountPoint,
      device,
      filesystemType,
      usedBytes: (blocks - bfree) * bsize,
      totalBytes: blocks * bsize,
    };
    return { ...fixed, cpuPercent, disks: [disk] };
  };
}

function cpuTimes(): { atMs: number; busyMs: number; totalMs: number } {
  let [busyMs, idleMs] = [0, 0];
  for (const { times: { user, nice, sys, irq, idle } } of cpus()) {
    busyMs += user + nice + sys + irq;
    idleMs += idle;
  }
  return { atMs: Date.now(), busyMs, totalMs: busyMs + idleMs };
}
