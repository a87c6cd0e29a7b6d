import { run } from "../../sys/run.ts";
import type { Hypervisor, HypervisorIdentity, Jail, QemuSettings, RateLimits, Shape, Vm } from "../hypervisor.ts";
import { isAtLeast } from "../version.ts";
import { MONITOR_SOCKET, QEMU_PROGRAM, qemuCommandLine } from "./command-line.ts";
import { QemuVm } from "./qemu-vm.ts";
import { Qmp } from "./qmp.ts";

const OLDEST_VERSION = "7.2";

export interface QemuOptions {
  accelerator: "kvm" | "tcg";
  rateLimits: RateLimits;
}

export async function openQemu({ accelerator, rateLimits }: QemuOptions): Promise<Hypervisor> {
  if (rateLimits.networkBytesPerSecond) throw new Error("A network rate limit needs Firecracker: QEMU has none.");
  const identity: HypervisorIdentity = { name: "qemu", version: await installedVersion(), accelerator };
  const kernelArguments = ["reboot=t", ...accelerator === "tcg" ? await emulatorArguments() : []];
  return qemuDriver({ identity, kernelArguments, rateLimits });
}

export function qemuDriver(settings: QemuSettings): Hypervisor {
  const { identity, identity: { accelerator }, kernelArguments, rateLimits } = settings;

  async function connect(jail: Jail, shape: Shape): Promise<Vm> {
    const qmp = await Qmp.connect(`${jail.dir}/${MONITOR_SOCKET}`, jail.exited);
    return new QemuVm(jail, qmp, { shape, rateLimits, kernelArguments });
  }

  return {
    identity,
    settings,
    memoryDiffBase: "restore",
    overheadMiB: 256,
    whyCannotRestore(origin: HypervisorIdentity): string | undefined {
      if (origin.name !== "qemu") return `it was taken by ${origin.name}, and this host runs QEMU`;
      if (origin.accelerator !== accelerator) {
        return `it ran on ${origin.accelerator}, and this host uses ${accelerator}`;
      }
      if (!isAtLeast(identity.version, origin.version)) return `it needs QEMU ${origin.version} or later`;
    },
    spawn(jail: Jail, shape: Shape, _version: string, purpose: "boot" | "restore", driveCount = 0): Promise<Vm> {
      jail.launch([
        ...qemuCommandLine(identity, shape, jail.uid, driveCount),
        ...purpose === "restore" ? ["-incoming", "defer"] : [],
      ]);
      return connect(jail, shape);
    },
    adopt: connect,
  };
}

async function installedVersion(): Promise<string> {
  const banner = await run([QEMU_PROGRAM, "--version"]).catch((cause) => {
    throw new Error(`Cannot run ${QEMU_PROGRAM}. Install it with: npm run setup`, { cause });
  });
  const version = /version (\d+\.\d+\.\d+)/.exec(banner)?.[1] ?? "0.0.0";
  if (!isAtLeast(version, OLDEST_VERSION)) {
    throw new Error(`Brood needs QEMU ${OLDEST_VERSION} or later, not ${version}`);
  }
  return version;
}

async function emulatorArguments(): Promise<string[]> {
  // The guest sees the host's time stamp counter, and can hang trying to measure it. BogoMIPS is twice its MHz.
  const bogomips = Number(/^bogomips\s*: (.*)$/m.exec(await Deno.readTextFile("/proc/cpuinfo"))?.[1] ?? 4000);
  return [
    `tsc_early_khz=${Math.round(bogomips * 500)}`,
    "tsc=reliable",
    // An emulated CPU does not speculate, so mitigations would only slow it.
    "mitigations=off",
    // QEMU 7.2's cmpxchg16b can leave junk in the flags, and the kernel's allocator then panics now and again.
    "clearcpuid=cx16",
  ];
}
