import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Chroot } from "../../vmm/hypervisor/firecracker/chroot.ts";
import { openFirecracker } from "../../vmm/hypervisor/firecracker/firecracker.ts";
import { inspectRelease } from "../../vmm/hypervisor/firecracker/releases.ts";
import { temporaryDir, writeRelease } from "./stand-ins.ts";

export const SHAPE = { vcpus: 2, memoryMiB: 128 };
export const LIMITS = { diskBytesPerSecond: 1e6, diskOperationsPerSecond: 100, networkBytesPerSecond: 0 };

export async function openDriver(version: string, dataDir?: string) {
  const release = await inspectRelease(await writeRelease(await temporaryDir(), version));
  return openFirecracker({ release, dataDir: dataDir ?? await temporaryDir(), rateLimits: LIMITS });
}

/** A jail whose "process" is a server that records requests. `answer` may act on one, or return a fault. */
export async function mockJail(answer = (_request): unknown => undefined) {
  const exited = new AbortController();
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const json = await text(incoming);
    requests.push({ method: incoming.method, path: incoming.url, body: json ? JSON.parse(json) : undefined });
    const fault = await answer(requests.at(-1));
    response.statusCode = fault ? 400 : 204;
    response.end(fault && JSON.stringify({ fault_message: fault }));
  });
  onTestFinished(() => void server.close());
  const jail = {
    id: "jail",
    dir: await temporaryDir("/run/brood"),
    uid: 70000,
    pid: 0,
    exited: exited.signal,
    command: [],
    launch(command) {
      jail.command = command;
      server.listen(chroot + command[command.indexOf("--api-sock") + 1]);
    },
  };
  const chroot = new Chroot(jail).root;
  return { jail, chroot, requests, exited, server };
}

/** Small files that stand for a guest's. Each holds its own name. */
export async function guestFiles() {
  const dir = await temporaryDir();
  const names = ["root", "tools", "kernel", "initramfs", "memory"];
  for (const name of names) await Deno.writeTextFile(`${dir}/${name}`, name);
  return {
    drives: { root: `${dir}/root`, tools: `${dir}/tools` },
    boot: { kernelPath: `${dir}/kernel`, initramfsPath: `${dir}/initramfs`, kernelArguments: ["quiet"] },
    snapshot: { memoryPath: `${dir}/memory`, deviceState: new TextEncoder().encode("state") },
  };
}

/** Every request of two VMs' lives: one booted, one restored and adopted. */
export async function recordRequests(version) {
  const [driver, files, booted, restored] = [
    await openDriver(version),
    await guestFiles(),
    await mockJail(),
    await mockJail(),
  ];
  await (await driver.spawn(booted.jail, SHAPE, version, "boot")).boot(files.drives, files.boot);
  await (await driver.spawn(restored.jail, SHAPE, version, "restore")).restore(files.drives, files.snapshot);
  const vm = await driver.adopt(restored.jail, SHAPE, version);
  await vm.freeze();
  await vm.capture();
  await vm.thaw();
  return [...booted.requests, ...restored.requests];
}
