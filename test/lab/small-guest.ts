import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { GUEST_LINK } from "../../envd/wire.ts";
import { Cache, cacheDirFromEnv } from "../../vmm/assets/cache.ts";
import { initramfs } from "../../vmm/assets/initramfs.ts";
import { debianKernel } from "../../vmm/assets/kernel.ts";

const SHELL_PORT = 23;

const INIT = `#!/bin/busybox sh
mkdir -p /dev /proc /sys /tmp
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs -o size=100% tmp /tmp
for module in /modules/*; do insmod $module; done
ip address add ${GUEST_LINK.address}/${GUEST_LINK.prefixLength} dev eth0
ip link set eth0 up
ip route add default via ${GUEST_LINK.gateway}
exec nc -ll -p ${SHELL_PORT} -e /bin/sh
`;

/** The guests' kernel with busybox alone, which boots much sooner than a sandbox. */
export async function smallGuest() {
  const cache = new Cache(cacheDirFromEnv());
  const kernelDir = await cache.ensure(debianKernel("cloud-amd64"));
  const modules = ["virtio_mmio", "virtio_blk", "virtio_net", "virtio_balloon"];
  const initramfsDir = await cache.ensure(initramfs("small-guest", kernelDir, modules, INIT));
  return {
    kernelPath: `${kernelDir}/vmlinux`,
    initramfsPath: `${initramfsDir}/initramfs`,
    kernelArguments: ["console=ttyS0", "quiet", "panic=-1", "no_timer_check", "cryptomgr.notests"],
  };
}

/** Runs a script in a small guest, and returns what it printed. */
export async function shell(address: string, script: string) {
  const socket = connect(SHELL_PORT, address);
  socket.write(`exec 2>&1; ${script}\nexit\n`);
  return (await text(socket)).trim();
}
