import { join } from "node:path";
import { messageOf } from "../sys/errors.ts";

/**
 * Says why this host has no hardware KVM, if it has none. `root` is where /proc, /sys and /dev are.
 * A /dev/kvm that opens proves nothing: PVM offers one on which stock guests make no progress.
 */
export async function whyNoHardwareKvm(root = "/"): Promise<string | undefined> {
  if (!/^flags\s*:.* (vmx|svm)( |$)/m.test(await Deno.readTextFile(join(root, "proc/cpuinfo")))) {
    return "the CPU offers no hardware virtualization (no vmx or svm flag)";
  }
  if (await Deno.stat(join(root, "sys/module/kvm_pvm")).catch(() => false)) {
    return "/dev/kvm is provided by PVM, which cannot run a stock guest kernel";
  }
  try {
    (await Deno.open(join(root, "dev/kvm"), { read: true, write: true })).close();
  } catch (error) {
    return error instanceof Deno.errors.NotFound
      ? "there is no /dev/kvm"
      : `/dev/kvm does not open: ${messageOf(error)}`;
  }
}
