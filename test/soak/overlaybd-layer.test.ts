/** A layer made by overlaybd's own tools. It is not ours to ship, so these run where a copy lies beside the checkout. */
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { unwrapBlob } from "../../vmm/remote/unwrap.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { readRange, scratchDir } from "../remote/bytes.ts";
import { startStorage } from "../storage/fixture.ts";

const UPSTREAM_LAYER = packageFile("../shared/reference/overlaybd-ext4_64.tar.gz");

test.skipIf(!existsSync(UPSTREAM_LAYER))("every block of a layer made by overlaybd's own tools is read", async () => {
  const dir = scratchDir();
  await run(["tar", "-xzf", UPSTREAM_LAYER, "-C", dir]);
  const layer = await unwrapBlob(openFileSource(`${dir}/ext4_64`), "The layer");
  expect(layer.sizeBytes).toBe(541_937_664);
  expect((await readRange(layer, 0, 4)).toString()).toBe("LSMT");
  const buffer = new Uint8Array(2 ** 20);
  for (let at = 0; at < layer.sizeBytes; at += buffer.length) {
    await layer.read(buffer.subarray(0, layer.sizeBytes - at), at);
  }
  layer.close();
});

test.skipIf(!existsSync(UPSTREAM_LAYER))(
  "a layer made by overlaybd's own tools is a sound, writable disk",
  async () => {
    const { storage, layersDir, dataDir } = await startStorage();
    const id = newLayerId();
    await run(["tar", "-xzf", UPSTREAM_LAYER, "-C", dataDir]);
    await Deno.rename(`${dataDir}/ext4_64`, `${layersDir}/${id}`);
    const disk = await storage.openDisk("vm", [id], 2 ** 36);
    await run(["e2fsck", "-f", "-n", disk]);

    await run(["debugfs", "-w", "-R", `write ${import.meta.filename} added`, disk]);
    const clone = await storage.openDisk("clone", await storage.sealDisk("vm", newLayerId()), 2 ** 36);
    await run(["e2fsck", "-f", "-n", clone]);
    expect(await run(["debugfs", "-R", "cat added", clone])).toBe(await Deno.readTextFile(import.meta.filename));
  },
);
