import { existsSync } from "node:fs";
import { run } from "../../vmm/sys/run.ts";
import { replaceFile } from "./installation.ts";

/** KVM's module is loaded by the kernel itself, for the CPU at hand. */
const MODULES = ["fuse", "tun", "veth", "ublk_drv"];

/** Keeps udev from probing a guest's disk, whose content is hostile. */
const UDEV_RULE = `KERNEL=="ublk*", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}="1", OPTIONS+="nowatch"\n`;

/** Loads the modules that this kernel has, now and at each boot. `brood doctor` reports those that it lacks. */
export async function configureKernel(): Promise<void> {
  const loaded: string[] = [];
  for (const name of MODULES) await run(["modprobe", name]).then(() => loaded.push(name), () => {});
  await replaceFile("/etc/modules-load.d/brood.conf", loaded.map((name) => `${name}\n`).join(""), 0o644);
  await replaceFile("/etc/udev/rules.d/59-brood.rules", UDEV_RULE, 0o644);
  if (existsSync("/run/udev/control")) await run(["udevadm", "control", "--reload"]);
}
