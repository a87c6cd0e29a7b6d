import { Cache, type Progress } from "./cache.ts";
import { copyPrograms } from "./copy-programs.ts";
import { layerIn } from "./disk.ts";
import type { GuestAssets } from "./guest-assets.ts";
import { guestInitramfs } from "./initramfs.ts";
import { debianKernel } from "./kernel.ts";
import { BASE } from "./recipes/base.ts";
import { diskIn, templateDisk } from "./templates.ts";
import { guestCode, TOOLS_DISK_BYTES, toolsCode, toolsRuntime } from "./tools-drive.ts";

export interface GuestAssetOptions {
  cacheDir: string;
  /** Hears of slow steps only: it is not called when everything is cached. */
  progress?: Progress;
}

/**
 * Finds in the cache, or makes, all that a VM boots from. envd's own layer needs no network.
 * A file may be removed two weeks after a newer one took its place, so link or copy what must last.
 */
export async function ensureGuestAssets({ cacheDir, progress }: GuestAssetOptions): Promise<GuestAssets> {
  const cache = new Cache(cacheDir, progress);
  const kernelDir = await cache.ensure(debianKernel("cloud-amd64"));
  const initramfsDir = await cache.ensure(guestInitramfs(kernelDir));
  const runtimeDir = await cache.ensure(toolsRuntime(kernelDir, await cache.ensure(copyPrograms())));
  const codeDir = await cache.ensure(await toolsCode(runtimeDir, await guestCode()));
  return {
    kernelPath: `${kernelDir}/vmlinux`,
    kernelVersion: await Deno.readTextFile(`${kernelDir}/version`),
    initramfsPath: `${initramfsDir}/initramfs`,
    tools: { layerPaths: [await layerIn(runtimeDir), await layerIn(codeDir)], sizeBytes: TOOLS_DISK_BYTES },
    baseDisk: await diskIn(await cache.ensure(templateDisk(BASE)), BASE),
  };
}
