import { GUEST_LINK } from "../../../envd/wire.ts";
import { TAP_NAME } from "../../network/network.ts";
import type { HypervisorIdentity, Shape } from "../hypervisor.ts";
import { isAtLeast } from "../version.ts";

export const QEMU_PROGRAM = "qemu-system-x86_64";

/** Relative to the jail's directory, where QEMU runs. */
export const MONITOR_SOCKET = "qmp.sock";

/** With one IOAPIC the machine has 8 virtio transports, of which every guest uses 3. */
const SPARE_TRANSPORTS = 5;

/** Starts QEMU confined, in its `preconfig` state, with no memory or disks yet. */
export function qemuCommandLine(identity: HypervisorIdentity, shape: Shape, uid: number, driveCount = 0): string[] {
  const user = `${uid}:${uid}`;
  // dprint-ignore
  return [
    QEMU_PROGRAM, ...machineArguments(identity, shape, driveCount), "--preconfig",
    ...isAtLeast(identity.version, "9.1") ? ["-run-with", `user=${user}`] : ["-runas", user],
    "-sandbox", "on,obsolete=deny,spawn=deny,resourcecontrol=deny",
  ];
}

/** The devices are part of the snapshot format: a change to them strands every paused sandbox. */
export function machineArguments({ accelerator }: HypervisorIdentity, shape: Shape, driveCount = 0): string[] {
  const secondIoapic = driveCount > SPARE_TRANSPORTS ? "on" : "off";
  // dprint-ignore
  return [
    "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
    // Most distributions default to SeaBIOS, which cannot load a kernel without option ROMs.
    // A second IOAPIC would bring 16 more virtio transports, which take a third of the time to build the machine.
    "-machine", `microvm,x-option-roms=off,rtc=on,ioapic2=${secondIoapic}`, "-bios", "qboot.rom",
    // With a thread per vCPU, the emulator can crash a guest that patches its own code.
    // Without `arat` the guest does not trust its timer to run in idle, and so ticks 250 times a second.
    ...accelerator === "kvm"
      ? ["-accel", "kvm", "-cpu", "host"]
      : ["-accel", "tcg,thread=single,tb-size=64", "-cpu", "Nehalem,+arat"],
    "-smp", String(shape.vcpus),
    "-m", String(shape.memoryMiB),
    "-qmp", `unix:${MONITOR_SOCKET},server=on,wait=off`,
    "-serial", "stdio",
    // The state that we save has no configuration section, and a restored guest has no new network to greet.
    "-global", "migration.send-configuration=off",
    "-global", "migration.announce-rounds=0",
    "-global", "virtio-mmio.force-legacy=off",
    "-device", "virtio-blk-device,drive=root",
    "-device", "virtio-blk-device,drive=tools",
    "-netdev", `tap,id=net,ifname=${TAP_NAME},script=no,downscript=no`,
    "-device", `virtio-net-device,netdev=net,mac=${GUEST_LINK.mac},guest_announce=off`,
    ...Array.from({ length: driveCount }, (_, index) => ["-device", `virtio-blk-device,drive=drive${index}`]).flat(),
  ];
}
