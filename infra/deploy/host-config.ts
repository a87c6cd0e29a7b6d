import { existsSync } from "node:fs";
import type { Progress } from "../../vmm/assets/cache.ts";
import { ensureSystemPackages } from "../../vmm/assets/system-packages.ts";
import { NEEDRESTART_EXEMPTION, NETWORKD_EXEMPTION } from "../../vmm/doctor/tuning.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { replaceFile } from "./installation.ts";

/** KVM's module is loaded by the kernel itself, for the CPU at hand. */
const MODULES = ["fuse", "tun", "veth", "nf_conntrack", "ublk_drv"];

/** Keeps udev from probing a guest's disk, whose content is hostile. */
const UDEV_RULE = {
  path: "/etc/udev/rules.d/59-brood.rules",
  text: `KERNEL=="ublk*", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_RULES_FLAG}="1", OPTIONS+="nowatch"\n`,
};

/** Loads the modules that this kernel has, now and at each boot, and tunes it. `brood doctor` reports what it lacks. */
export async function configureHost(say: Progress, rootDir = ""): Promise<void> {
  const succeeds = (command: string[]) => run(command).then(() => true, () => false);
  const isUbuntu = await succeeds(["grep", "-qx", "ID=ubuntu", `${rootDir}/etc/os-release`]);
  if (isUbuntu && !await succeeds(["modprobe", "--dry-run", "ublk_drv"])) {
    const name = `linux-modules-extra-${Deno.osRelease()}`;
    await ensureSystemPackages({ [name]: `${rootDir}/var/lib/dpkg/info/${name}.list` }, say)
      .catch(() => say(`Cannot install ${name}, which has the ublk driver`));
  }
  let loaded = "";
  for (const name of MODULES) if (await succeeds(["modprobe", name])) loaded += `${name}\n`;

  const modules = { path: "/etc/modules-load.d/brood.conf", text: loaded };
  for (const { path, text } of [modules, UDEV_RULE, NEEDRESTART_EXEMPTION, NETWORKD_EXEMPTION]) {
    await replaceFile(rootDir + path, text, 0o644);
  }
  if (existsSync(`${rootDir}/run/udev/control`)) await run(["udevadm", "control", "--reload"]);
  await run([packageFile("infra/deploy/tune-host"), rootDir]);
}
