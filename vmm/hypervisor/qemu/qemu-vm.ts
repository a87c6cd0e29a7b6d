import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, VmmError } from "../../sys/errors.ts";
import { settleAll } from "../../sys/settle.ts";
import type {
  BootSource,
  DrivePath,
  Drives,
  Jail,
  PendingCapture,
  RateLimits,
  RestoreSource,
  Shape,
  Vm,
} from "../hypervisor.ts";
import { copyIfBlockDevice, explainShortage, readDeviceState } from "../jailed.ts";
import type { Qmp } from "./qmp.ts";

const FULL_DISK_RETRY_MS = 500;

export interface QemuVmOptions {
  shape: Shape;
  rateLimits: RateLimits;
  kernelArguments: readonly string[];
}

export class QemuVm implements Vm {
  afterStall?: () => void;
  #foundMemory?: Promise<number>;
  #isFrozen = false;
  #isStalled = false;

  constructor(private readonly jail: Jail, private readonly qmp: Qmp, private readonly options: QemuVmOptions) {
    qmp.onEvent = (name) =>
      name === "BLOCK_IO_ERROR" && this.#continueOnceWritable().catch(() => {/* It has ended. */});
  }

  async boot(drives: Drives, source: BootSource): Promise<void> {
    // Copies, because QEMU has dropped its privileges and may not be able to reach the originals.
    const [kernel, initrd] = [`${this.jail.dir}/kernel`, `${this.jail.dir}/initramfs`];
    await settleAll([Deno.copyFile(source.kernelPath, kernel), Deno.copyFile(source.initramfsPath, initrd)]);
    const append = [...source.kernelArguments, ...this.options.kernelArguments].join(" ");
    for (const [property, value] of Object.entries({ kernel, initrd, append })) await this.#setMachine(property, value);
    await this.#assemble(drives, { "qom-type": "memory-backend-ram" });
    await this.qmp.execute("x-exit-preconfig");
    await settleAll([Deno.remove(kernel), Deno.remove(initrd)]);
  }

  restore(drives: Drives, source: RestoreSource): Promise<void> {
    return this.#restore(drives, source).catch((error) => {
      throw explainShortage(messageOf(error), error) ?? error;
    });
  }

  async freeze(): Promise<void> {
    this.#isFrozen = true;
    await this.qmp.execute("stop");
  }

  async thaw(): Promise<void> {
    this.#isFrozen = false;
    await this.qmp.execute("cont");
  }

  async capture(): Promise<PendingCapture> {
    const pages = { pid: this.jail.pid, address: await this.#memoryAddress(), sizeBytes: this.#memoryBytes };
    return { deviceState: await this.#saveDevices(), pages, number: 0 };
  }

  /** QEMU never forgets that a page was written. */
  async acknowledge(): Promise<void> {}

  close(): void {
    this.qmp.close();
  }

  async #restore(drives: Drives, { deviceState, memoryPath }: RestoreSource): Promise<void> {
    await this.#assemble(drives, { "qom-type": "memory-backend-file", "mem-path": memoryPath, share: false });
    await settleAll([
      this.qmp.execute("x-exit-preconfig"),
      this.qmp.execute("migrate-incoming", { uri: "unix:incoming.sock" }),
    ]);
    try {
      await settleAll([this.qmp.event("RESUME"), this.#sendIncoming(deviceState)]);
    } catch (cause) {
      if (!/error while loading|load of migration failed/i.test(String(this.jail.exited.reason))) throw cause;
      throw new VmmError("incompatible", `QEMU cannot load the snapshot. ${this.jail.exited.reason}`, { cause });
    }
    // Asked now, to keep it out of the guest's first stall.
    this.#memoryAddress().catch(() => {});
  }

  /**
   * When a write finds the host's disk full, QEMU stops the guest and keeps the write, to repeat it on `cont`.
   * Passing the error on instead would lose the data, and make the guest's filesystem read-only for good.
   */
  async #continueOnceWritable(): Promise<void> {
    if (this.#isStalled) return;
    this.#isStalled = true;
    try {
      for (let hasContinued = false;; hasContinued = true) {
        await sleep(FULL_DISK_RETRY_MS);
        const { status } = await this.qmp.execute("query-status") as { status: string };
        if (this.#isFrozen) return;
        if (status !== "io-error") return hasContinued ? this.afterStall?.() : undefined;
        await this.qmp.execute("cont");
      }
    } finally {
      this.#isStalled = false;
    }
  }

  get #memoryBytes(): number {
    return this.options.shape.memoryMiB * 2 ** 20;
  }

  async #assemble(drives: Drives, memoryBackend: Record<string, unknown>): Promise<void> {
    const { diskBytesPerSecond, diskOperationsPerSecond } = this.options.rateLimits;
    const limits = { "bps-total": diskBytesPerSecond, "iops-total": diskOperationsPerSecond };
    const isLimited = diskBytesPerSecond > 0 || diskOperationsPerSecond > 0;
    const addDisk = (name: string, { path, readOnly }: DrivePath): Promise<unknown> => {
      const access = readOnly ? { "read-only": true } : { discard: "unmap" };
      const file = { ...this.#openable(path, name), ...access };
      const disk = isLimited ? { driver: "throttle", "throttle-group": "limits", file, ...access } : file;
      return this.qmp.execute("blockdev-add", { ...disk, "node-name": name });
    };
    const tools = { driver: "file", filename: drives.tools, locking: "off", "read-only": true };
    await settleAll([
      this.qmp.execute("object-add", { ...memoryBackend, id: "ram", size: this.#memoryBytes }),
      this.#setMachine("memory-backend", "/objects/ram"),
      isLimited && this.qmp.execute("object-add", { "qom-type": "throttle-group", id: "limits", limits }),
      addDisk("root", { path: drives.root, readOnly: false }),
      this.qmp.execute("blockdev-add", { ...tools, "node-name": "tools" }),
      ...(drives.attached ?? []).map((drive, index) => addDisk(`drive${index}`, drive)),
    ]);
  }

  /** Describes a disk so that the jail's user can open it: a block device gets a node of its own. */
  #openable(path: string, name: string): Record<string, unknown> {
    const node = `${this.jail.dir}/${name}`;
    return copyIfBlockDevice(path, node, this.jail.uid)
      ? { driver: "host_device", filename: node, locking: "off", cache: { direct: true } }
      : { driver: "file", filename: path, locking: "off" };
  }

  #setMachine(property: string, value: string): Promise<unknown> {
    return this.qmp.execute("qom-set", { path: "/machine", property, value });
  }

  async #sendIncoming(state: Uint8Array): Promise<void> {
    using connection = await Deno.connect({ transport: "unix", path: `${this.jail.dir}/incoming.sock` });
    while (state.length > 0) state = state.subarray(await connection.write(state));
  }

  /** Despite its name this needs no Xen. It is the one way to save the devices without all of memory. */
  async #saveDevices(): Promise<Uint8Array> {
    await this.qmp.execute("xen-save-devices-state", { filename: "devices", live: false });
    return readDeviceState(`${this.jail.dir}/devices`);
  }

  #memoryAddress(): Promise<number> {
    return this.#foundMemory ??= this.#findMemory();
  }

  async #findMemory(): Promise<number> {
    // The first megabyte has firmware mapped over it.
    const probe = 0x10_0000;
    const answer = await this.qmp.execute("human-monitor-command", { "command-line": `gpa2hva ${probe}` });
    const address = /is (0x[0-9a-f]+)/.exec(String(answer))?.[1];
    if (!address) throw new Error(`QEMU does not say where guest memory is: ${answer}`);
    return Number(address) - probe;
  }
}
