import type { Hypervisor } from "../hypervisor/hypervisor.ts";
import type { Origin } from "./manifest.ts";

export async function originOfThisHost(hypervisor: Hypervisor): Promise<Origin> {
  // Not the feature flags: the kernel adds and renames those, and an update would then strand every snapshot.
  const cpuinfo = await Deno.readTextFile("/proc/cpuinfo");
  const field = (name: string): string => new RegExp(`^${name}\\s*: (.*)$`, "m").exec(cpuinfo)?.[1] ?? "unknown";
  const cpu = hypervisor.identity.accelerator === "tcg"
    ? "emulated"
    : `${field("vendor_id")} family ${field("cpu family")} model ${field("model")}`;
  return { hypervisor: hypervisor.identity, cpu, hostKernel: Deno.osRelease() };
}

/** Another host kernel is let through: refusing it would strand every paused sandbox at each security update. */
export function whyCannotRestore(saved: Origin, here: Origin, hypervisor: Hypervisor): string | undefined {
  return hypervisor.whyCannotRestore(saved.hypervisor)
    ?? (saved.cpu === here.cpu ? undefined : `it ran on the CPU "${saved.cpu}", and this host has "${here.cpu}"`);
}
