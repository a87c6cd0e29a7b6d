import type { Cache } from "../../vmm/assets/cache.ts";
import { initramfs } from "../../vmm/assets/initramfs.ts";
import { debianKernel } from "../../vmm/assets/kernel.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";

const ROOT_MODULES = ["9pnet_virtio", "9p", "virtio_blk", "crc32c_generic", "ext4", "overlay"];
const HOST_MODULES = ["kvm_amd", "ublk_drv", "tun", "veth"];

export interface LabImage {
  kernelPath: string;
  initramfsPath: string;
  /** Becomes the lab's /lib/modules. */
  modulesDir: string;
}

/** The lab runs Debian's generic kernel, since the cloud flavour has no 9p. */
export async function ensureLabImage(cache: Cache): Promise<LabImage> {
  const kernelDir = await cache.ensure(debianKernel("amd64"));
  const init = await Deno.readTextFile(packageFile("infra/lab/init.sh"));
  const initDir = await cache.ensure(initramfs("lab-initramfs", kernelDir, [...ROOT_MODULES, ...HOST_MODULES], init));
  const modulesDir = `${kernelDir}/lib/modules`;
  return { kernelPath: `${kernelDir}/vmlinuz`, initramfsPath: `${initDir}/initramfs`, modulesDir };
}
