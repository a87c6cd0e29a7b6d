/** Create, pause, resume and fork, each interleaved with its floor. */
import { Sandbox, Template } from "e2b";
import { syncPath } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";
import { storedBytesOf } from "../support/footprint.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { touchFreeMemory } from "./transfers.ts";

const times = (count, work) => Promise.all(Array.from({ length: count }, work));
const killAll = (sandboxes) => Promise.all(sandboxes.map((sbx) => sbx.kill()));
const rawCreate = (server) => server.request("POST", "/v2/sandboxes", { templateID: "base" });

/** Each part has samples of F to itself, named by `suffix`, since a shared host's speed drifts from minute to minute. */
async function measureFloor({ floor, network, samples, settle }, suffix = "") {
  await using vm = await (await floor()).newVm(network);
  await settle();
  const startMs = performance.now();
  const elapsed = (name) => samples.add(name, performance.now() - startMs);
  await vm.start();
  elapsed(`H${suffix}`);
  await vm.health(() => elapsed(`F${suffix}.kernelAnswers`));
  elapsed(`F${suffix}`);
}

export async function create(bench) {
  const { server, samples, settle, rounds } = bench;
  for (let round = 0; round < rounds; round++) {
    await measureFloor(bench);
    await settle();
    await (await samples.time("create", () => Sandbox.create(PATIENT))).kill();

    await settle();
    const answer = await rawCreate(server);
    const { total, handshake, commit } = samples.addPhases("create", answer);
    samples.add("createHost", total - handshake - commit);
    await Sandbox.kill(answer.body.sandboxID);
  }
}

export async function createCold({ samples, settle, rounds }) {
  for (let round = 0; round < rounds / 4; round++) {
    await settle();
    await run(["sh", "-c", "sync; echo 3 >/proc/sys/vm/drop_caches"]);
    await (await samples.time("createCachesDropped", () => Sandbox.create(PATIENT))).kill();
  }
}

/** What is paused has run one command. The floor writes as many bytes as that pause stored. */
export async function pauseAndResume(bench) {
  const { server, network, samples, settle, rounds } = bench;
  const floor = await bench.floor();
  for (let round = 0; round < rounds; round++) {
    const sbx = await Sandbox.create(PATIENT);
    await sh(sbx, "true");
    await settle();
    const storedBefore = await storedBytesOf(server);
    await samples.time("pause", () => sbx.pause());
    const bytes = new Uint8Array(await storedBytesOf(server) - storedBefore).fill(1);
    samples.add("pauseStoredMiB", bytes.length / 2 ** 20);
    await settle();
    await samples.time("resume", () => sbx.connect(PATIENT));

    await sh(sbx, "true");
    await settle();
    samples.addPhases("pause", await server.request("POST", `/sandboxes/${sbx.sandboxId}/pause`));
    await settle();
    samples.addPhases("resume", await server.request("POST", `/v2/sandboxes/${sbx.sandboxId}/connect`));
    await sbx.kill();

    await measureFloor(bench, "BesideResume");
    await using vm = await floor.newVm(network);
    await vm.start();
    await vm.health();
    await settle();
    const path = `${floor.dir}/paused`;
    await samples.time("pauseFloor", async () => {
      await samples.time("pauseFloor.saveState", () => vm.saveState());
      await Deno.writeFile(path, bytes);
      await syncPath(path);
    });
    await Deno.remove(path);
  }
}

export async function fork(bench) {
  const { network, samples, settle, rounds } = bench;
  const floor = await bench.floor();
  const source = await Sandbox.create(PATIENT);
  await sh(source, "true");
  for (let round = 0; round < rounds / 3; round++) {
    const vms = await times(16, () => floor.newVm(network));
    await settle();
    await samples.time("F16", () => Promise.all(vms.map((vm) => vm.start().then(() => vm.health()))));
    for (const vm of vms) await vm[Symbol.asyncDispose]();
    await settle();
    await killAll(await samples.time("fork16", () => forkAll(source, 16)));
  }
  await source.kill();
}

export async function largeGuest({ server, samples, settle, rounds }) {
  const { cpuCount } = (await server.request("GET", "/templates/base")).body;
  for (const [name, memoryMB] of [["small", 512], ["large", 4096]]) {
    await Template.build(Template().fromTemplate("base"), name, { cpuCount, memoryMB });
  }
  for (let round = 0; round < rounds / 2; round++) {
    for (const [name, template] of [["pauseIdle512MiB", "small"], ["pauseIdle4GiB", "large"]]) {
      const sbx = await Sandbox.create(template, PATIENT);
      await settle();
      await samples.time(name, () => sbx.pause());
      await sbx.kill();
    }
  }
  // The same gibibyte of pages is dirtied either way: in the guest's page cache, or in its tmpfs.
  for (let round = 0; round < rounds / 9; round++) {
    for (const [name, dir] of [["afterDiskWrites", "."], ["afterMemoryWrites", "/dev/shm"]]) {
      const sbx = await Sandbox.create("large", PATIENT);
      await sh(
        sbx,
        `python3 -c "f = open('${dir}/data', 'wb'); b = b'x' * 2**20; [f.write(b) for _ in range(1024)]"; sync`,
      );
      await settle();
      await touchFreeMemory(1536);
      const answer = await server.request("POST", `/sandboxes/${sbx.sandboxId}/snapshots`);
      samples.addPhases(name, answer);
      await Promise.all([sbx.kill(), Sandbox.deleteSnapshot(answer.body.snapshotID)]);
      await server.request("POST", "/gc");
    }
  }
}

export async function pooled(bench) {
  const { restart, samples, settle, rounds } = bench;
  await restart({ BROOD_READY_POOL: "base=1" });
  for (let round = 0; round < rounds; round++) {
    await measureFloor(bench, "BesidePooled");
    await settle();
    await (await samples.time("createPooled", () => Sandbox.create(PATIENT))).kill();
  }
}
