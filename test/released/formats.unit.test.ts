/** What earlier releases stored. A new format adds a case here, and none is ever changed. */
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { machineArguments } from "../../vmm/hypervisor/qemu/command-line.ts";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { StackReader } from "../../vmm/layers/stack-reader.ts";
import { parseManifest } from "../../vmm/snapshots/manifest.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import manifest from "./manifest-v1.json" with { type: "json" };

test("a layer of version 1 opens", async () => {
  const source = openFileSource(packageFile("test/released/layer-v1.lsmt"));
  const content = new Uint8Array(8192).fill(0xee);
  await (await StackReader.open([source])).read(content, 0);
  source.close();
  expect(new TextDecoder().decode(content)).toBe(`${"\0".repeat(512)}kept for good`.padEnd(8192, "\0"));
});

test("a layer of version 1 with checksums of its data opens, and is checked", async () => {
  const bytes = await Deno.readFile(packageFile("test/released/layer-v1-checksums.lsmt"));
  const read = (target, offset) => target.set(bytes.subarray(offset, offset + target.length));
  const stack = await StackReader.open([{ sizeBytes: bytes.length, read, close() {} }]);
  const content = new Uint8Array(13);
  await stack.read(content, 512);
  expect(new TextDecoder().decode(content)).toBe("kept for good");
  bytes[4096] ^= 1;
  await expect(Promise.try(() => stack.read(content, 512))).rejects.toMatchObject({ code: "damaged" });
});

test("a manifest of version 1 opens whole", () => {
  expect(parseManifest(manifest)).toEqual(manifest);
});

test("QEMU builds the machine that such a manifest was taken on", () => {
  const words = machineArguments(manifest.memory.origin.hypervisor, manifest.shape);
  expect(words.filter((_, at) => ["-machine", "-cpu", "-device"].includes(words[at - 1]))).toEqual([
    "microvm,x-option-roms=off,rtc=on,ioapic2=off",
    "Nehalem,+arat",
    "virtio-blk-device,drive=root",
    "virtio-blk-device,drive=tools",
    "virtio-net-device,netdev=net,mac=02:b2:00:00:00:02,guest_announce=off",
  ]);
});

test.each([
  ["0000_initial", "013d53720c5381960af2d98807f6786ac13b561675c0657f2c8a39942fe3b9b2"],
  ["0001_builds", "040225c48ceb01762bbe24f510730fd8f3d0472bfdaff57bc6f01971e7307bd4"],
  ["0002_cluster", "6230d27d8e5d8b76d4a9649f3faa4e89648221db2dc6211da47670833f7cce07"],
])("the migration %s is as databases have applied it", async (name, sha256) => {
  const sql = await Deno.readFile(packageFile(`migrations/${name}.sql`));
  expect(createHash("sha256").update(sql).digest("hex")).toBe(sha256);
});
