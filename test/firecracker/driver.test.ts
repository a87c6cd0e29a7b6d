import * as fc from "fast-check";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { send } from "../../vmm/hypervisor/firecracker/api.ts";
import { assertExactExtents, copyDiff } from "../../vmm/hypervisor/firecracker/diff.ts";
import { trampolineTo } from "../../vmm/hypervisor/firecracker/trampoline.ts";
import { PositionalFile } from "../../vmm/layers/positional-file.ts";
import { mountPoints } from "../../vmm/sys/mounts.ts";
import { run } from "../../vmm/sys/run.ts";
import { guestFiles, mockJail, openDriver, SHAPE } from "./mock-firecracker.ts";
import { temporaryDir } from "./stand-ins.ts";

const VERSION = "1.16.1";
const PAGE = 4096;

/** Writes pages as Firecracker does: in place, each filled with one byte. */
function writePages(path, pages) {
  using file = new PositionalFile(path, "create");
  file.truncate(SHAPE.memoryMiB << 20);
  for (const [page, byte] of pages) file.write(new Uint8Array(PAGE).fill(byte), page * PAGE);
}

function pageSink() {
  const pages = [];
  return {
    pages,
    append(extents, data) {
      let at = 0;
      for (const { offset, length } of extents) {
        for (let page = offset / PAGE; page < (offset + length) / PAGE; page++, at += PAGE) {
          pages.push([page, data[at]]);
        }
      }
      expect(at).toBe(data.length);
    },
  };
}

async function restoredVm(answer?) {
  const [driver, files, mock] = [await openDriver(VERSION), await guestFiles(), await mockJail(answer)];
  const vm = await driver.spawn(mock.jail, SHAPE, VERSION, "restore");
  return { ...mock, driver, vm, restore: () => vm.restore(files.drives, files.snapshot) };
}

describe("a diff", () => {
  /** A VM whose guest has dirtied `dirty`, which a capture clears, whether or not it then reports `fault`. */
  async function capturing() {
    const guest = { dirty: [], fault: undefined };
    const mock = await restoredVm(({ path, body }) => {
      if (path !== "/snapshot/create") return;
      writePages(mock.chroot + body.mem_file_path, guest.dirty.splice(0));
      return guest.fault;
    });
    await mock.restore();
    async function capture(dirty, vm = mock.vm) {
      guest.dirty = dirty;
      const sink = pageSink();
      const pending = await vm.capture();
      await copyDiff(pending.pages, sink);
      return { acknowledge: () => vm.acknowledge(pending.number), pages: sink.pages };
    }
    return { ...mock, guest, capture };
  }

  test("is kept until acknowledged, through a failure and an adoption", async () => {
    const { driver, jail, guest, capture } = await capturing();
    await capture([[1, 1], [2, 1]]);
    guest.fault = "sync_all failed";
    await expect(capture([[2, 2], [5, 0]])).rejects.toThrow(/sync_all failed/);
    guest.fault = undefined;
    const adopted = await driver.adopt(jail, SHAPE, VERSION);
    const kept = await capture([[9, 3]], adopted);
    expect(kept.pages).toEqual([[1, 1], [2, 2], [5, 0], [9, 3]]);
    await kept.acknowledge();
    expect((await capture([[7, 4]], adopted)).pages).toEqual([[7, 4]]);
  });

  test("outlasts the late acknowledgement of an earlier capture", async () => {
    const { capture } = await capturing();
    const earlier = await capture([[1, 1]]);
    await capture([[2, 2]]);
    await earlier.acknowledge();
    expect((await capture([])).pages).toContainEqual([2, 2]);
  });

  test("and the socket are not taken from whatever stands under their names in the jail", async () => {
    const { chroot, capture } = await capturing();
    const bystander = `${await temporaryDir()}/file`;
    await Deno.writeTextFile(bystander, "untouched");
    for (const name of ["diff", "api.sock"]) await Deno.symlink(bystander, `${chroot}/${name}`);
    expect((await capture([[3, 3]])).pages).toEqual([[3, 3]]);
    expect(await Deno.readTextFile(bystander)).toBe("untouched");
  });

  test("reaches the sink page for page", async () => {
    const dir = await temporaryDir("/run/brood");
    const runs = fc.array(fc.tuple(fc.nat(3000), fc.integer({ min: 1, max: 600 }), fc.nat(2)), { maxLength: 8 });
    const property = fc.asyncProperty(runs, async (runs) => {
      const pages = new Map(
        runs.flatMap(([first, length, byte]) => Array.from({ length }, (_, i) => [first + i, byte])),
      );
      const sink = pageSink();
      writePages(`${dir}/diff`, pages);
      await copyDiff({ diffPath: `${dir}/diff`, freed: [] }, sink);
      await Deno.remove(`${dir}/diff`);
      expect(sink.pages).toEqual([...pages].sort(([a], [b]) => a - b));
    });
    await fc.assert(property, { seed: 4, numRuns: 30 });
  });

  test("is refused on a tmpfs with huge pages", async ({ skip }) => {
    const dir = await temporaryDir("/run/brood");
    await run(["mount", "-t", "tmpfs", "-o", "huge=always", "huge", dir]).catch(() => skip("no huge pages here"));
    onTestFinished(() => run(["umount", dir]));
    writePages(`${dir}/sample`, [[1, 1]]);
    skip((await Deno.stat(`${dir}/sample`)).blocks === 8, "no huge page was to be had");
    expect(() => assertExactExtents(dir)).toThrow(/holes of 4 KiB/);
  });
});

describe("a restore", () => {
  test("lends its files to the chroot, the shared ones read-only, and takes the mounts away even if it fails", async () => {
    let seen, writable;
    const { chroot, jail, restore } = await restoredVm(({ path, body }) => {
      if (path !== "/snapshot/load") return;
      const names = [body.snapshot_path, body.mem_backend.backend_path, "/root.disk", "/tools.disk"];
      seen = names.map((name) => Deno.readTextFileSync(chroot + name));
      writable = names.filter((name) => spawnSync("test", ["-w", chroot + name]).status === 0);
      return "Cannot open the tap";
    });
    await expect(restore()).rejects.toMatchObject({ name: "ApiFault", message: expect.stringMatching(/the tap/) });
    expect(seen).toEqual(["state", "memory", "root", "tools"]);
    expect(writable).toEqual(["/state", "/root.disk"]);
    expect((await mountPoints()).filter((point) => point.startsWith(jail.dir))).toEqual([]);
  });

  test("that succeeds has its mounts taken away by the time that the VM is closed", async () => {
    const { jail, vm, restore } = await restoredVm();
    await restore();
    await vm.close();
    expect((await mountPoints()).filter((point) => point.startsWith(jail.dir))).toEqual([]);
  });

  test("that finds the host out of memory may be tried again, and does not blame the snapshot", async () => {
    const fault = "Load snapshot error: Failed to restore vCPUs: Cannot allocate memory (os error 12)";
    const { restore } = await restoredVm(({ path }) => path === "/snapshot/load" ? fault : undefined);
    await expect(restore()).rejects.toMatchObject({ code: "busy" });
  });

  test("of more than 3 GiB is refused before 1.14.2", async () => {
    const driver = await openDriver(VERSION);
    const why = (memoryMiB, version) => driver.whyCannotRun({ vcpus: 1, memoryMiB }, version);
    expect([why(3072, "1.13.2"), why(3073, "1.14.2"), why(3073, "1.15.0")]).toEqual([undefined, undefined, undefined]);
    for (const old of ["1.13.2", "1.14.1"]) expect(why(3073, old)).toContain(`Firecracker ${old} can corrupt`);
  });

  test("tells the last words of a process that dies under it", async () => {
    const { exited, server, restore } = await restoredVm(({ path }) => {
      if (path !== "/snapshot/load") return;
      server.closeAllConnections();
      exited.abort(new Error("last words"));
    });
    await expect(restore()).rejects.toThrow("last words");
  });

  test("uses the release that took the snapshot, which is kept across an upgrade", async () => {
    const dataDir = await temporaryDir();
    await openDriver("1.15.0", dataDir);
    const upgraded = await openDriver(VERSION, dataDir);
    const { jail } = await mockJail();
    await upgraded.spawn(jail, SHAPE, "1.15.0", "restore");
    expect(await run([jail.command[0], "--version"])).toBe("Jailer v1.15.0\n");
    expect(jail.command.join(" ")).toContain(`--uid ${jail.uid} --gid ${jail.uid}`);

    expect(upgraded.whyCannotRestore({ name: "firecracker", version: "1.15.0" })).toBeUndefined();
    expect(upgraded.whyCannotRestore({ name: "firecracker", version: "1.14.0" })).toMatch(/needs Firecracker 1.14.0/);
    expect(upgraded.whyCannotRestore({ name: "qemu", version: VERSION })).toMatch(/taken by qemu/);
    await expect(upgraded.spawn(jail, SHAPE, "../1.15.0", "restore")).rejects.toMatchObject({ code: "incompatible" });
  });
});

test.for([
  ["never answers", () => {}, /no answer for 0.05 s/, 50],
  ["hangs up", (socket) => socket.end("HTTP/1.1 2"), /Firecracker failed at GET/],
  ["answers at length", (socket) => socket.write(`HTTP/1.1 200 \r\n\r\n${"x".repeat(100_000)}`), /over the limit/],
  ["speaks no HTTP", (socket) => socket.write("x".repeat(100_000)), /Parse Error/],
])("a request fails if the process %s", async ([, answer, message, timeoutMs]) => {
  const path = `${await temporaryDir()}/api.sock`;
  const server = createServer((socket) => socket.on("error", () => {}).once("data", () => answer(socket))).listen(path);
  onTestFinished(() => void server.close());
  await expect.poll(() => existsSync(path)).toBe(true);
  await expect(send(path, ["GET", "/"], timeoutMs)).rejects
    .toMatchObject({ code: "unavailable", message: expect.stringMatching(message) });
});

test("the trampoline becomes its target without huge pages, or says why not", async () => {
  const dir = await temporaryDir();
  await Deno.writeFile(`${dir}/echo`, trampolineTo("/bin/echo"), { mode: 0o755 });
  await Deno.writeFile(`${dir}/astray`, trampolineTo("/absent"), { mode: 0o755 });
  expect(await run([`${dir}/echo`, "two words", "more"])).toBe("two words more\n");
  await Deno.writeFile(`${dir}/cat`, trampolineTo("/bin/cat"), { mode: 0o755 });
  expect(await run([`${dir}/cat`, "/proc/self/status"])).toMatch(/^THP_enabled:\t0$/m);
  await expect(run([`${dir}/astray`])).rejects.toThrow(/status 127: Cannot run \/absent/);
});
