import type { Cgroup } from "./cgroup.ts";

/** Why a VM stopped when nobody asked it to. */
export interface Ending {
  reason: "out_of_memory" | "guest_panic" | "guest_shutdown" | "host_fault";
  detail: string;
}

/** A guest that has halted, as opposed to rebooted, leaves its hypervisor running. */
export function hasHalted(consoleTail: string): boolean {
  return /reboot: (System halted|Power )/.test(consoleTail.slice(-100));
}

/** The guest writes the console, so it can falsify the reason given for its own end, but nothing else. */
export async function diagnose(cgroup: Cgroup, consoleTail: string): Promise<Ending> {
  if (await cgroup.wasKilledForMemory()) {
    return { reason: "out_of_memory", detail: "The host ended the VM for lack of memory" };
  }
  const lastLine = (pattern: RegExp): string | undefined =>
    consoleTail.match(pattern)?.at(-1)?.replaceAll(/[^ -~]/g, "").slice(0, 200);
  const panic = lastLine(/Kernel panic.*/g);
  if (panic) return { reason: /memory/i.test(panic) ? "out_of_memory" : "guest_panic", detail: panic };
  const shutdown = lastLine(/reboot: .*/g);
  if (shutdown) return { reason: "guest_shutdown", detail: shutdown };
  return { reason: "host_fault", detail: "The hypervisor's process ended" };
}
