/** `npm run bench [-- --json] [--rounds N] [PART...]`. docs/performance.md describes the method. */
import { Command } from "commander";
import { Sandbox } from "e2b";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn } from "../../vmm/sys/files.ts";
import { query } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, SLOWDOWN, TestServer } from "../support/server.ts";
import { crowd, disk, idle, proxy } from "./density.ts";
import { Floor } from "./floor.ts";
import { Samples } from "./samples.ts";
import { create, createCold, fork, largeGuest, pauseAndResume, pooled } from "./speed.ts";

/** In the order in which they run. `pooled` turns the ready pool on, so it comes last. */
const PARTS = { create, pauseAndResume, fork, idle, crowd, proxy, disk, largeGuest, createCold, pooled };
const SPARE_VMS = 16;
const WARM_UP_ROUNDS = 30;

/** What is divided by what, and the most that it may be. */
const ratiosFor = (hypervisor) => ({
  create: ["create", "F", 1.25],
  createHost: ["createHost", "H", hypervisor === "qemu" ? 0.5 : 1.5],
  createPooled: ["createPooled", "FBesidePooled", 0.25],
  resume: ["resume", "FBesideResume", 1.5],
  pause: ["pause", "pauseFloor", 1.5],
  pauseLargeGuest: ["pauseIdle4GiB", "pauseIdle512MiB", 1.5],
  stallAfterWrites: ["afterDiskWrites.stall", "afterMemoryWrites.stall", 1.25],
  fork16: ["fork16", "F16", 1.1],
  createAt100: ["createAt100", "createAlone", 1.25],
  diskRead: ["diskReadUs", "diskReadFloorUs", 1.25],
  proxy: ["downloadProxied", "downloadDirect", 1.25],
});
const LIMITS = { idleGuestMiB: 8, idleCpuPercent: 1 };
const PROMISES_MS = { create: 50, resume: 50, pause: 100 };

const program = new Command("npm run bench --").argument("[part...]", Object.keys(PARTS).join(", "))
  .option("--json", "end with one line of JSON").option(
    "--rounds <count>",
    "samples of the quick measurements",
    Number,
    21,
  )
  .parse(Deno.args, { from: "user" });
const unknown = program.args.find((name) => !(name in PARTS));
if (unknown) program.error(`There is no part called ${unknown}`);

const samples = new Samples();
const hypervisor = await measure(program.args, program.opts().rounds);
report(hypervisor, program.opts().json);
Deno.exit(0);

async function measure(only, rounds) {
  await using server = await new TestServer({ BROOD_SPARE_VMS: String(SPARE_VMS) }).start();
  for (const [name, value] of Object.entries(server.env)) Deno.env.set(name, value);
  const [{ manifest }] = await query(server, "select manifest from snapshots order by created_at desc limit 1");
  await using floor = await Floor.prepare(`${server.dataDir}/layers`, manifest);

  /** Waits until the server has stopped tidying up and refilling, which would slow a floor as much as a sample. */
  async function settle() {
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

  // A server that has been up for a while runs compiled code, on connections that know its statements.
  const warm = await Sandbox.create(PATIENT);
  for (let round = 0; round < WARM_UP_ROUNDS / SLOWDOWN; round++) await warm.pause().then(() => warm.connect(PATIENT));
  await warm.kill();

  for (const [name, part] of Object.entries(PARTS).filter(([name]) => only.length === 0 || only.includes(name))) {
    console.error(`Measuring ${name}`);
    await part({ server, floor, samples, settle, rounds });
  }
  return manifest.memory.origin.hypervisor;
}

function report({ name, version, accelerator }, json) {
  const figure = (value) => value.toFixed(value < 100 ? 2 : 0).padStart(9);
  const verdict = (label, value, limit) =>
    console.log(`${label.padEnd(28)}${figure(value)}   at most ${limit}: ${value <= limit ? "holds" : "MISSED"}`);
  console.log(
    `\n${name} ${version} on ${accelerator}; ${cpus().length} x ${cpus()[0].model}; Linux ${Deno.osRelease()}\n`,
  );
  console.log(`${"ms, unless named".padEnd(28)}      p50      p99  samples`);
  for (const { name, p50, p99, count } of samples.table()) {
    console.log(
      `${name.replace(/^(create|pause|resume|command|F)\./, "  $1.").padEnd(28)}${figure(p50)}${figure(p99)}${
        String(count).padStart(9)
      }`,
    );
  }

  console.log();
  const ratios = {};
  for (const [key, [ours, floor, limit]] of Object.entries(ratiosFor(name))) {
    if (samples.p50(ours) && samples.p50(floor)) {
      verdict(key, ratios[key] = samples.p50(ours) / samples.p50(floor), limit);
    }
  }
  const isHardware = accelerator === "kvm" && SLOWDOWN === 1;
  for (const [key, limit] of Object.entries({ ...LIMITS, ...isHardware && PROMISES_MS })) {
    if (samples.p50(key) !== undefined) verdict(key in LIMITS ? key : `${key}, ms`, samples.p50(key), limit);
  }
  if (!isHardware) console.log("The 50 and 100 ms promises are judged only on hardware KVM.");

  const figures = Object.fromEntries(samples.table().map(({ name, p50 }) => [name, p50]));
  if (samples.p50("F")) {
    figures.envdShareOfF = 1 - samples.p50("F.kernelAnswers") / samples.p50("F");
    console.log(
      `envd's share of F, from the guest kernel's first answer to envd's: ${Math.round(100 * figures.envdShareOfF)}%`,
    );
  }
  if (json) {
    console.log(
      JSON.stringify({ ratios, figures }, (_, value) => typeof value === "number" ? Number(value.toFixed(3)) : value),
    );
  }
}
