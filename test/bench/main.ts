/** `npm run bench [-- --json] [--rounds N] [PART...]`. docs/performance.md describes the method. */
import { Command } from "commander";
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { openNetwork } from "../../vmm/network/open-network.ts";
import { namesIn } from "../../vmm/sys/files.ts";
import { newestManifestOf } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, SLOWDOWN, TestServer } from "../support/server.ts";
import { CpuMeter } from "./cpu-meter.ts";
import { crowd, disk, idle, proxy } from "./density.ts";
import { egress } from "./egress.ts";
import { burst, defaults, firstResult } from "./first-result.ts";
import { Floor } from "./floor.ts";
import { health, hostCost } from "./host-cost.ts";
import { report } from "./report.ts";
import { Samples } from "./samples.ts";
import { scale } from "./scale.ts";
import { create, createCold, fork, largeGuest, pauseAndResume, pooled } from "./speed.ts";
import { pauseDirty, upload } from "./transfers.ts";
import { volumes } from "./volumes.ts";

/** In the order in which they run. The last three restart the server, with other settings or contents. */
// dprint-ignore
const PARTS = {
  hostCost, create, firstResult, pauseAndResume, pauseDirty, fork, burst, idle, crowd, proxy, upload, disk, volumes,
  health, egress,
  largeGuest, createCold, pooled, defaults, scale,
};
const SPARE_VMS = 16;
const NO_POOL = { BROOD_SPARE_VMS: String(SPARE_VMS), BROOD_READY_POOL: "", BROOD_READY_POOL_MEMORY: "0" };
const WARM_UP_ROUNDS = 30;

const program = new Command("npm run bench --")
  .argument("[part...]", Object.keys(PARTS).join(", "))
  .option("--json", "end with one line of JSON")
  .option("--rounds <count>", "samples of the quick measurements", Number, 9)
  .parse(Deno.args, { from: "user" });
const { json, rounds } = program.opts();
const unknown = program.args.find((name) => !(name in PARTS));
if (unknown) program.error(`There is no part called ${unknown}`);
if (!Number.isInteger(rounds) || rounds < 1) program.error("--rounds takes a whole number, 1 or more");

const samples = new Samples();
const { hypervisor, failed } = await measure(program.args.length > 0 ? program.args : Object.keys(PARTS));
report(samples, hypervisor, json);
if (failed.length > 0) console.error(`These parts failed: ${failed.join(", ")}`);
Deno.exit(failed.length > 0 ? 1 : 0);

async function measure(chosen) {
  await using undo = new AsyncDisposableStack();
  const server = new TestServer(NO_POOL);
  const meter = undo.use(new CpuMeter(server));
  await undo.use(server).start();
  for (const [name, value] of Object.entries(server.env)) Deno.env.set(name, value);
  const manifest = await newestManifestOf(server);
  const floorNetwork = { instanceId: "f100f100", cidr: "198.19.252.0/22", log: pino({ level: "error" }) };
  const network = undo.adopt(await openNetwork(floorNetwork), (network) => network.stop());
  let floor;

  const bench = {
    ...{ server, meter, network, samples, rounds },
    settle: () => settle(server),
    /** Flattening a snapshot takes a while, and not every part needs it. */
    floor: async () => floor ??= undo.use(await Floor.prepare(`${server.dataDir}/layers`, manifest)),
    /** Of the pools' settings, what `pools` leaves out takes its default. */
    async restart(pools = NO_POOL) {
      await server.stop();
      for (const name of Object.keys(NO_POOL)) delete server.settings[name];
      Object.assign(server.settings, pools);
      await server.start();
    },
  };

  // A server that has been up for a while runs compiled code, on connections that know its statements.
  const warm = await Sandbox.create(PATIENT);
  for (let round = 0; round < WARM_UP_ROUNDS / SLOWDOWN; round++) await warm.pause().then(() => warm.connect(PATIENT));
  await warm.kill();

  const failed = [];
  for (const [name, part] of Object.entries(PARTS).filter(([name]) => chosen.includes(name))) {
    console.error(`[${Math.round(performance.now() / 1000)} s] Measuring ${name}`);
    await part(bench).catch(async (error) => {
      console.error(error);
      failed.push(name);
      await (part === scale ? server.stop() : server.killSandboxes());
    });
  }
  console.error(`[${Math.round(performance.now() / 1000)} s] Done`);
  return { hypervisor: manifest.memory.origin.hypervisor, failed };
}

/** Waits until the server has stopped tidying up and refilling, which would slow a floor as much as a sample. */
async function settle(server) {
  await eventually(async () => {
    const jails = () => namesIn(`${server.runDir}/cells`).then(String);
    const before = await jails();
    await sleep(250 * SLOWDOWN);
    const metrics = (await server.request("GET", "/metrics")).body;
    const pool = (name) => Number(new RegExp(`pool="${name}"} (\\d+)`).exec(metrics)[1]);
    const isStocked = pool("spare_vms") >= SPARE_VMS
      && (!server.settings.BROOD_READY_POOL || pool("ready_sandboxes") > 0);
    if (!isStocked || await jails() !== before) throw new Error("The server does not come to rest");
  }, 300_000);
  await sleep(50);
}
