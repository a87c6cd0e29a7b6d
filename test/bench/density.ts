/** What idle sandboxes cost, and what the data paths add. */
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { ENVD_PORT } from "../../envd/wire.ts";
import { planAddresses } from "../../vmm/network/address-plan.ts";
import { cpuMsOfProcess, memoryOfProcess } from "../../vmm/sys/process-usage.ts";
import { run } from "../../vmm/sys/run.ts";
import { measureStorage } from "../storage/read-benchmark.ts";
import { vmsOf } from "../support/footprint.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";

export async function idle({ server, samples }) {
  const source = await Sandbox.create(PATIENT);
  const forks = await forkAll(source, 3);
  for (const fork of forks) await sh(fork, "true");
  const vms = await vmsOf(server);
  const pids = forks.map((fork) => vms.get(fork.sandboxId).pid);
  const cpuBefore = await Promise.all(pids.map(cpuMsOfProcess));
  await sleep(60_000);
  for (const [i, pid] of pids.entries()) {
    samples.add("idleCpuPercent", (await cpuMsOfProcess(pid) - cpuBefore[i]) / 600);
    samples.add("idleGuestMiB", await ownedGuestBytes(pid) / 2 ** 20);
    samples.add("idleHypervisorMiB", (await memoryOfProcess(pid)).ownedBytes / 2 ** 20);
  }
  await server.killSandboxes();
}

/** The anonymous pages within the private mapping of the memory image, which is the largest file mapped. */
async function ownedGuestBytes(pid) {
  const mappings = (await Deno.readTextFile(`/proc/${pid}/smaps`)).split(/^(?=[0-9a-f]+-)/m).map((text) => {
    const [, from, to, inode] = /^(\w+)-(\w+) \S+ \S+ \S+ (\d+)/.exec(text);
    return {
      from: parseInt(from, 16),
      to: parseInt(to, 16),
      inode,
      ownedKiB: Number(/^Anonymous: +(\d+)/m.exec(text)[1]),
    };
  });
  const { inode } = mappings.filter(({ inode }) => inode !== "0").sort((a, b) => b.to - b.from - (a.to - a.from))[0];
  // Ranges that the guest has freed are replaced by anonymous mappings, and lie between the file's.
  const [first, last] = [
    mappings.findIndex((m) => m.inode === inode),
    mappings.findLastIndex((m) => m.inode === inode),
  ];
  return mappings.slice(first, last + 1).reduce((sum, { ownedKiB }) => sum + ownedKiB * 1024, 0);
}

export async function crowd({ server, samples, settle, rounds }) {
  async function timeCreates(name) {
    for (let round = 0; round < rounds / 2; round++) {
      await settle();
      await (await samples.time(name, () => Sandbox.create(PATIENT))).kill();
    }
  }
  await timeCreates("createAlone");
  await Promise.all(Array.from({ length: 100 }, () => Sandbox.create(PATIENT)));
  await sleep(20_000);
  await timeCreates("createAt100");
  await timeCreates("createAt100");
  await server.killSandboxes();
  await timeCreates("createAlone");
}

export async function proxy({ server, samples, settle, rounds }) {
  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, "head -c 256000000 /dev/zero >big; sync");
  const { envdAccessToken } = (await server.request("GET", `/sandboxes/${sbx.sandboxId}`)).body;
  const { jail } = (await vmsOf(server)).get(sbx.sandboxId);
  const { slotIndex } = JSON.parse(await Deno.readTextFile(`${server.runDir}/cells/${jail}/machine.json`));
  const guest = `http://${
    planAddresses(server.instanceId, server.settings.BROOD_SANDBOX_CIDR).slotAddress(slotIndex)
  }:${ENVD_PORT}`;
  const headers = [
    `X-Access-Token: ${envdAccessToken}`,
    `E2b-Sandbox-Id: ${sbx.sandboxId}`,
    `E2b-Sandbox-Port: ${ENVD_PORT}`,
  ];
  const download = (origin) =>
    run([
      "curl",
      "-fsS",
      "--noproxy",
      "*",
      "-o",
      "/dev/null",
      ...headers.flatMap((header) => ["-H", header]),
      `${origin}/files?path=big`,
    ]);
  await settle();
  await download(guest);
  for (let round = 0; round < rounds / 3; round++) {
    await samples.time("downloadDirect", () => download(guest));
    await samples.time("downloadProxied", () => download(server.url));
  }
  await sbx.kill();
}

export async function disk({ samples, settle }) {
  await settle();
  const { ourReadUs, floorReadUs, oneReaderMs, twoReadersMs } = await measureStorage();
  samples.add("diskReadUs", ourReadUs);
  samples.add("diskReadFloorUs", floorReadUs);
  samples.add("oneReaderMs", oneReaderMs);
  samples.add("twoReadersMs", twoReadersMs);
}
