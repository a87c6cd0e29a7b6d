/** The entry point of a runner's thread. Its first message brings its settings. */
import { firecrackerDriver } from "../hypervisor/firecracker/firecracker.ts";
import type { DriverSettings } from "../hypervisor/hypervisor.ts";
import { qemuDriver } from "../hypervisor/qemu/qemu.ts";
import { Jails } from "../jails/jails.ts";
import type { EgressEntry } from "../network/egress-log.ts";
import type { CredentialSource, SlotSettings } from "../network/network.ts";
import { Slots } from "../network/slots.ts";
import type { LocateVolume } from "../network/volume-gate.ts";
import { openChannel, type Port } from "./channel.ts";
import { Runner } from "./runner.ts";

export interface RunnerSettings {
  instanceId: string;
  runDir: string;
  driver: DriverSettings;
  slots: SlotSettings;
  idleNamespaces: number;
  guestTimeoutMs: number;
}

/** What a runner asks of the API's thread. */
export interface RunnerServices extends CredentialSource {
  locateVolume: LocateVolume;
  egress(id: string, entries: EgressEntry[]): void;
}

export interface RunnerListener extends RunnerServices {
  ready(): void;
  exited(id: string, message: string): void;
}

const port = self as unknown as Port;
port.onmessage = async ({ data: settings }: MessageEvent<RunnerSettings>): Promise<void> => {
  const { instanceId, runDir, driver, guestTimeoutMs } = settings;
  const slots: Slots = new Slots(settings.slots, settings.idleNamespaces, {
    authority: () => listener.authority(),
    lookUpCredential: (owner, placeholder) => listener.lookUpCredential(owner, placeholder),
  });
  const runner: Runner = new Runner({
    hypervisor: "releases" in driver ? firecrackerDriver(driver) : qemuDriver(driver),
    slots,
    jails: await Jails.open(instanceId, runDir, slots),
    guestTimeoutMs,
    locateVolume: (volumeId, access) => listener.locateVolume(volumeId, access),
    onEgress: (id, entries) => void listener.$callEvent("egress", id, entries),
    onExit: (id, message) => void listener.$callEvent("exited", id, message),
  });
  const listener = openChannel<RunnerListener>(port, runner);
  await listener.$callEvent("ready");
};
