import { basename } from "node:path";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import { run } from "../sys/run.ts";
import type { Artifact } from "./cache.ts";

/** The VM's own devices. Every other module is on the tools drive, and is loaded when first needed. */
const GUEST_MODULES = ["virtio_mmio", "virtio_blk", "virtio_net", "virtio_balloon", "virtio_rng"];

const GUEST_INIT = `#!/bin/busybox sh
set -e
# The shell finds busybox's other commands through /proc.
/bin/busybox mkdir -p /dev /proc /root
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs devtmpfs /dev
exec < /dev/console > /dev/console 2>&1
for module in /modules/*; do insmod "$module"; done

mount -t ext4 -o rw,noatime,discard /dev/vda /root
mkdir -p /root/dev /root${TOOLS_MOUNT}
mount -t ext4 -o ro /dev/vdb /root${TOOLS_MOUNT}

echo ${TOOLS_MOUNT}/bin/modprobe > /proc/sys/kernel/modprobe
# Opening one of these loads its module.
mkdir /dev/net
mknod -m 666 /dev/net/tun c 10 200
mknod -m 660 /dev/loop-control c 10 237

mount --move /dev /root/dev
umount /proc
exec /bin/busybox switch_root /root ${TOOLS_MOUNT}/init
`;

export function guestInitramfs(kernelDir: string): Artifact {
  return initramfs("initramfs", kernelDir, GUEST_MODULES, GUEST_INIT);
}

/**
 * The file `initramfs`, made from a `debianKernel`. It holds `/bin/busybox`, `/init`, and in `/modules` the named
 * modules with those that they need, sorted in the order of loading.
 */
export function initramfs(name: string, kernelDir: string, modules: readonly string[], init: string): Artifact {
  return {
    name,
    description: `the ${name}`,
    inputs: [basename(kernelDir), Deno.readTextFileSync(`${kernelDir}/version`), modules, init],
    async build({ outDir, scratchDir }) {
      const busybox = `${kernelDir}/bin/busybox`;
      await Deno.mkdir(`${scratchDir}/bin`);
      await Deno.mkdir(`${scratchDir}/modules`);
      await Deno.copyFile(busybox, `${scratchDir}/bin/busybox`);
      await Deno.writeTextFile(`${scratchDir}/init`, init, { mode: 0o755 });
      for (const [index, path] of (await moduleFiles(kernelDir, modules)).entries()) {
        const copy = `${scratchDir}/modules/${String(index).padStart(2, "0")}-${basename(path)}`;
        await Deno.copyFile(path, copy);
        await run([busybox, "unxz", copy]);
      }
      await run([busybox, "sh", "-c", "find . | cpio -o -H newc > \"$0\"", `${outDir}/initramfs`], { cwd: scratchDir });
    },
  };
}

async function moduleFiles(kernelDir: string, modules: readonly string[]): Promise<string[]> {
  const version = await Deno.readTextFile(`${kernelDir}/version`);
  const options = ["--config=/dev/null", `--dirname=${kernelDir}`, `--set-version=${version}`, "--show-depends"];
  const plan = await run(["modprobe", ...options, "--all", ...modules]);
  return [...new Set(plan.match(/(?<=^insmod ).*\.ko\.xz/gm))];
}
