/** What the host's side costs, which a slow guest would hide, and whether the server stays responsive under load. */
import { Sandbox } from "e2b";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { run } from "../../vmm/sys/run.ts";
import { processesOf, vmsOf } from "../support/footprint.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { Samples } from "./samples.ts";
import { dirtyMemory } from "./transfers.ts";

const WARM_UP_CREATES = 20;

export async function hostCost({ server, meter, samples, rounds }) {
  async function createAndKill(count) {
    const turns = Array(count).keys();
    await Promise.all(Array.from({ length: 2 }, async () => {
      for (const _ of turns) {
        const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", { templateID: "base" });
        meter.discount((await vmsOf(server)).get(sandboxID).pid);
        await server.expect(204, "DELETE", `/sandboxes/${sandboxID}`);
      }
    }));
    await meter.untilAtRest();
  }

  await createAndKill(WARM_UP_CREATES);
  const count = 8 * rounds;
  const [threadsBefore, totalBefore] = [await meter.threadsMs(), meter.totalMs()];
  await createAndKill(count);
  samples.add("hostCpuMs", (meter.totalMs() - totalBefore) / count);
  const threads = [...await meter.threadsMs()].map((
    [name, ms],
  ) => [name, (ms - (threadsBefore.get(name) ?? 0)) / count])
    .sort((a, b) => b[1] - a[1]);
  samples.add("hostThreadMs", threads[0][1]);
  console.error(`  The server is process ${server.pid}. The busiest threads, in ms for one create and kill:`);
  for (const [name, ms] of threads.slice(0, 8)) console.error(`  ${ms.toFixed(2).padStart(7)} ${name}`);
}

/** The 99th percentile of `/health` while `work` runs. */
export async function healthP99During({ url }, work) {
  await using undo = new AsyncDisposableStack();
  const probe = new Worker(new URL("health-probe.ts", import.meta.url), { workerData: { url } });
  undo.defer(() => probe.terminate());
  await once(probe, "message");
  const [[timesMs]] = await Promise.all([once(probe, "message"), work().then(() => probe.postMessage("stop"))]);
  const samples = new Samples();
  for (const ms of timesMs) samples.add("health", ms);
  return samples.percentile("health", 99);
}

export async function health({ server, meter, samples, settle }) {
  const cores = await allowedCores();
  if (cores.length < 2) return console.error("  Skipped: it needs two cores");
  const [ours, guests] = cores.map(String);
  const pin = (list, pid) => run(["taskset", "--all-tasks", "--cpu-list", "--pid", list, String(pid)]).catch(() => {});
  async function pinAll(ourList, guestList) {
    for (const pid of [Deno.pid, ...await meter.pids()]) await pin(ourList, pid);
    for (const { pid, isVm } of await processesOf(server)) if (isVm) await pin(guestList, pid);
  }
  const worst = [];
  async function probe(name, work) {
    await settle();
    await pinAll(ours, guests);
    worst.push(await healthP99During(server, work));
    samples.add(`healthP99Ms.${name}`, worst.at(-1));
  }

  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, "head -c 256000000 /dev/zero >big; sync");
  const download = ["curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", await sbx.downloadUrl("big")];
  await probe("download", () => run(["taskset", "--cpu-list", guests, ...download]));
  await sbx.kill();

  const source = await Sandbox.create(PATIENT);
  await sh(source, "true");
  let children;
  await probe("fork16", async () => children = await forkAll(source, 16));
  await Promise.all(children.map((child) => child.kill()));

  await dirtyMemory(source);
  await probe("pauseDirty", () => source.pause());
  await source.kill();
  samples.add("healthP99Ms", Math.max(...worst));
  await settle();
  await pinAll(cores.join(), cores.join());
}

async function allowedCores() {
  const [, list] = /^Cpus_allowed_list:\s*(.*)/m.exec(await Deno.readTextFile("/proc/self/status"));
  return list.split(",").flatMap((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}
