import { basename } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cache } from "../../vmm/assets/cache.ts";
import { copyPrograms } from "../../vmm/assets/copy-programs.ts";
import { layerIn } from "../../vmm/assets/disk.ts";
import { ensureGuestAssets } from "../../vmm/assets/ensure.ts";
import { debianKernel, elfOfBzImage } from "../../vmm/assets/kernel.ts";
import { TOOLS_DISK_BYTES, toolsCode, toolsRuntime } from "../../vmm/assets/tools-drive.ts";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { StackReader } from "../../vmm/layers/stack-reader.ts";
import { run } from "../../vmm/sys/run.ts";
import { CACHE_DIR } from "../support/programs.ts";

test("cached assets are found with no network and no building", async () => {
  const assets = await ensureGuestAssets({ cacheDir: CACHE_DIR });
  const progress = vi.fn();
  expect(await ensureGuestAssets({ cacheDir: CACHE_DIR, progress })).toEqual(assets);
  expect(progress).not.toHaveBeenCalled();
  expect(assets.kernelVersion).toMatch(/^6\.12\./);
  expect(await run(["head", "-c4", assets.kernelPath])).toBe("\x7fELF");
});

test("new guest code is a small layer, named after its content, on a sound filesystem", async () => {
  const dir = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  const shared = new Cache(CACHE_DIR);
  const kernelDir = await shared.ensure(debianKernel("cloud-amd64"));
  const runtimeDir = await shared.ensure(toolsRuntime(kernelDir, await shared.ensure(copyPrograms())));
  const code = { "envd.js": "one", "nested/a": "two ✓", "nested/b": "three".repeat(10_000) };
  const top = await layerIn(await new Cache(dir).ensure(await toolsCode(runtimeDir, code)));
  expect((await Deno.stat(top)).size).toBeLessThan(2 ** 20);
  expect(await run(["sha256sum", top])).toMatch(new RegExp(`^${basename(top)}`));

  const disk = new Uint8Array(TOOLS_DISK_BYTES);
  const stack = await StackReader.open([await layerIn(runtimeDir), top].map((path) => openFileSource(path)));
  await stack.read(disk, 0);
  await Deno.writeFile(`${dir}/disk`, disk);
  await run(["e2fsck", "-fn", `${dir}/disk`]);
  for (const [path, text] of Object.entries(code)) {
    expect(await run(["debugfs", "-R", `cat ${path}`, `${dir}/disk`])).toBe(text);
  }
});

test("a kernel in another format is refused", () => {
  expect(() => elfOfBzImage(new Uint8Array(4096))).toThrow("not a bzImage");
});
