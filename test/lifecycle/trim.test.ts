/** Without the mount option `discard`, a guest under QEMU is like one under Firecracker. */
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { PATIENT, sh } from "../support/guest.ts";
import { heldWhilePaused } from "../support/held.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer();
const ROOT = { user: "root" };

test("a deleted file's blocks leave the host though the guest discards nothing, and its neighbours stay", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  const cycle = async () => (await heldWhilePaused(server, sandbox)).disk;
  const write = (name, size) => `yes ${name} | dd of=${name} bs=${size} count=1 iflag=fullblock oflag=direct`;
  const files = [write("before", "1M"), write("large", "48M"), write("between", "4K"), write("larger", "49M")];
  const sums = await sh(sandbox, `mount -o remount,nodiscard /; ${files.join("; ")}; cksum before between`, ROOT);
  expect(await cycle()).toBeGreaterThan(97);

  await sh(sandbox, "rm large larger", ROOT);
  await eventually(async () => expect(await cycle()).toBeLessThan(10));
  expect(await sh(sandbox, "echo 3 >/proc/sys/vm/drop_caches; cksum before between", ROOT)).toBe(sums);
});
