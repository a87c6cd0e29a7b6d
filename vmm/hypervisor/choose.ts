import type { Logger } from "pino";
import { openFirecracker } from "./firecracker/firecracker.ts";
import { findRelease, type Release, type ReleaseSearch } from "./firecracker/releases.ts";
import type { Hypervisor, RateLimits } from "./hypervisor.ts";
import { whyNoHardwareKvm } from "./kvm.ts";
import { openQemu } from "./qemu/qemu.ts";

export interface HypervisorSettings extends ReleaseSearch {
  choice: "auto" | "firecracker" | "qemu";
}

export interface ChooseOptions extends HypervisorSettings {
  dataDir: string;
  rateLimits: RateLimits;
  log: Logger;
}

export type Decision =
  | { name: "firecracker"; release: Release; why: string }
  | { name: "qemu"; accelerator: "kvm" | "tcg"; why: string };

const NOT_INSTALLED = "Firecracker is not installed (run `npm run setup`, or set BROOD_FIRECRACKER)";

/** Firecracker on working hardware KVM, else QEMU. The log says which, and why. */
export async function chooseHypervisor(options: ChooseOptions): Promise<Hypervisor> {
  const { dataDir, rateLimits, log } = options;
  const decision = await decide(options, await whyNoHardwareKvm());
  const hypervisor = decision.name === "firecracker"
    ? await openFirecracker({ release: decision.release, dataDir, rateLimits })
    : await openQemu({ accelerator: decision.accelerator, rateLimits });
  const { name, version, accelerator } = hypervisor.identity;
  log.info({ hypervisor: hypervisor.identity }, `Using ${name} ${version} on ${accelerator}, because ${decision.why}`);
  if (accelerator === "tcg") {
    log.warn("Guests are emulated. That is slow, and it is no security boundary: run only code that you trust.");
  }
  return hypervisor;
}

/** `whyNoKvm` is the verdict of `whyNoHardwareKvm`. */
export async function decide(settings: HypervisorSettings, whyNoKvm: string | undefined): Promise<Decision> {
  if (whyNoKvm) {
    if (settings.choice === "firecracker") throw new Error(`Firecracker needs hardware KVM, but ${whyNoKvm}`);
    return { name: "qemu", accelerator: "tcg", why: whyNoKvm };
  }
  if (settings.choice === "qemu") return { name: "qemu", accelerator: "kvm", why: "BROOD_HYPERVISOR says so" };
  const release = await findRelease(settings);
  if (release) {
    return { name: "firecracker", release, why: `this host has hardware KVM and ${release.firecrackerPath}` };
  }
  if (settings.choice === "firecracker") throw new Error(NOT_INSTALLED);
  return { name: "qemu", accelerator: "kvm", why: NOT_INSTALLED };
}
