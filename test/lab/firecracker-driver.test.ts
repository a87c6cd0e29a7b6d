import { once } from "node:events";
import { pino } from "pino";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { copyDiff } from "../../vmm/hypervisor/firecracker/diff.ts";
import { openFirecracker } from "../../vmm/hypervisor/firecracker/firecracker.ts";
import { Jails } from "../../vmm/jails/jails.ts";
import { PositionalFile } from "../../vmm/layers/positional-file.ts";
import { openNetwork } from "../../vmm/network/open-network.ts";
import { mountRunDir } from "../../vmm/run-dir.ts";
import { mountPoints } from "../../vmm/sys/mounts.ts";
import { run } from "../../vmm/sys/run.ts";
import { release } from "./installed-firecracker.ts";
import { shell, smallGuest } from "./small-guest.ts";

const MIB = 2 ** 20;
const SHAPE = { vcpus: 1, memoryMiB: 256 };
const UNLIMITED = { diskBytesPerSecond: 0, diskOperationsPerSecond: 0, networkBytesPerSecond: 0 };
const PATIENTLY = { timeout: 180_000, interval: 500 };

describe.skipIf(!release)("the Firecracker driver, on a real guest", () => {
  const undo = new AsyncDisposableStack();
  let dir, jails, drives, source, template;

  async function spawn(rateLimits = UNLIMITED) {
    const hypervisor = await openFirecracker({ release, dataDir: dir, rateLimits });
    const jail = await jails.create({ memoryBytes: 1024 * MIB, vcpus: 1 });
    const vm = await hypervisor.spawn(jail, SHAPE, release.version, "restore");
    return { hypervisor, jail, vm, sh: (script) => shell(jail.slot.guestAddress, script) };
  }

  async function restore(snapshot, rateLimits = UNLIMITED) {
    const guest = await spawn(rateLimits);
    onTestFinished(() => jails.destroy(guest.jail));
    await guest.vm.restore(drives, snapshot);
    return guest;
  }

  /** Captures into a flat copy of the parent's memory. */
  async function capture(vm, parent?) {
    const memoryPath = `${dir}/${crypto.randomUUID()}`;
    if (parent) await run(["cp", "--sparse=always", parent.memoryPath, memoryPath]);
    using file = new PositionalFile(memoryPath, "create");
    file.truncate(SHAPE.memoryMiB * MIB);
    await Deno.chmod(memoryPath, 0o644);
    let bytes = 0;
    await vm.freeze();
    const { deviceState, pages, number } = await vm.capture();
    await vm.thaw();
    await copyDiff(pages, {
      append(extents, data) {
        bytes += data.length;
        for (const { offset, length, isZero } of extents) {
          file.write(isZero ? new Uint8Array(length) : data.subarray(0, length), offset);
          if (!isZero) data = data.subarray(length);
        }
      },
    });
    return { memoryPath, bytes, deviceState, acknowledge: () => vm.acknowledge(number) };
  }

  beforeAll(async () => {
    dir = undo.adopt(await Deno.makeTempDir(), (path) => Deno.remove(path, { recursive: true }));
    await run(["truncate", "--size=64M", `${dir}/root`, `${dir}/tools`]);
    await run(["modprobe", "loop"]);
    const root = (await run(["losetup", "--find", "--show", `${dir}/root`])).trim();
    undo.defer(() => run(["losetup", "--detach", root]));
    drives = { root, tools: `${dir}/tools` };
    const instanceId = "f1ec0001";
    const runDir = await mountRunDir(instanceId);
    const network = await openNetwork({ instanceId, log: pino({ level: "warn" }) });
    undo.defer(() => network.stop());
    jails = await Jails.open(instanceId, runDir, network);
    undo.defer(() => jails.close());

    source = await spawn();
    undo.defer(() => jails.destroy(source.jail));
    await source.vm.boot(drives, await smallGuest());
    await vi.waitFor(() => source.sh("echo kept > /tmp/note"), PATIENTLY);
    template = await capture(source.vm);
    await template.acknowledge();
  });
  afterAll(() => undo.disposeAsync());

  test("a VM is jailed, has its own user and cgroup, shares its program and leaves no mount", async () => {
    const { jail, vm } = await restore(template);
    await vm.close();
    const status = await Deno.readTextFile(`/proc/${jail.pid}/status`);
    expect(status).toContain(`Uid:\t${jail.uid}\t${jail.uid}`);
    expect(status).toMatch(/^CapEff:\t0+$/m);
    expect(await Deno.readTextFile(`/proc/${jail.pid}/cgroup`)).toContain(jail.id);
    expect((await Deno.readTextFile(`/proc/${jail.pid}/mountinfo`)).trim().split("\n")).toHaveLength(1);
    expect(await run(["ls", `/proc/${jail.pid}/root/`])).not.toMatch(/^(etc|proc|api.sock)$/m);
    const program = await Deno.stat(`/proc/${jail.pid}/exe`);
    expect(program).toMatchObject({ uid: 0, ino: (await Deno.stat(`/proc/${source.jail.pid}/exe`)).ino });
    expect((await mountPoints()).filter((point) => point.startsWith(jail.dir))).toEqual([]);
  });

  test("pages of a capture that was never acknowledged are in the next, even after adoption", async () => {
    const { hypervisor, jail, vm, sh } = await restore(template);
    const sum = await sh("head -c 8000000 /dev/urandom > /tmp/data; md5sum /tmp/data");
    await capture(vm, template);

    const adopted = await hypervisor.adopt(jail, SHAPE, release.version);
    const kept = await capture(adopted, template);
    await kept.acknowledge();
    expect(await (await restore(kept)).sh("cat /tmp/note; md5sum /tmp/data")).toBe(`kept\n${sum}`);
    expect(kept.bytes).toBeGreaterThan(8_000_000);
    expect((await capture(adopted, kept)).bytes).toBeLessThan(4_000_000);
  });

  test("a frozen guest's writes have left the host's cache", async () => {
    const { vm, sh } = await restore(template);
    await sh("echo written | dd of=/dev/vda bs=4096 conv=sync oflag=direct");
    await vm.freeze();
    expect(await run(["head", "-c", "7", `${dir}/root`])).toBe("written");
  });

  test("a restore takes this server's rate limits, not the snapshot's", async () => {
    const read = "dd if=/dev/vda of=/dev/null bs=4096 count=40 iflag=direct";
    const timed = async (work) => {
      const startedMs = performance.now();
      await work();
      return performance.now() - startedMs;
    };
    const slow = await restore(template, { ...UNLIMITED, diskOperationsPerSecond: 4, networkBytesPerSecond: 20_000 });
    const limitedMs = await timed(() => slow.sh(read));
    expect(limitedMs).toBeGreaterThan(8000);
    expect(await timed(() => slow.sh("head -c 120000 /dev/zero"))).toBeGreaterThan(3000);

    const lifted = await restore(await capture(slow.vm, template));
    await lifted.sh("true");
    expect(await timed(() => lifted.sh(read))).toBeLessThan(limitedMs);
  });

  test.for([
    ["reboot -f", /reboot: /],
    ["echo c > /proc/sysrq-trigger", /Kernel Offset|Kernel panic/],
  ])("`%s` in the guest ends the process", { timeout: 120_000 }, async ([command, lastWords]) => {
    const { jail, sh } = await restore(template);
    const exited = once(jail.exited, "abort");
    await sh(`(sleep 1; ${command}) < /dev/null > /dev/null 2>&1 &`);
    await exited;
    expect(jail.exited.reason.message).toMatch(lastWords);
  });

  test("damaged device state is refused as incompatible", async () => {
    const deviceState = template.deviceState.map((byte, index) => index === 5000 ? ~byte : byte);
    await expect(restore({ ...template, deviceState })).rejects.toMatchObject({ code: "incompatible" });
  });
});
