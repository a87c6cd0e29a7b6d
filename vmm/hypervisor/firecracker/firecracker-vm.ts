import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, VmmError } from "../../sys/errors.ts";
import { ifExists, namesIn } from "../../sys/files.ts";
import { run } from "../../sys/run.ts";
import { settleAll } from "../../sys/settle.ts";
import type { BootSource, Drives, Jail, PendingCapture, RateLimits, RestoreSource, Shape, Vm } from "../hypervisor.ts";
import { explainShortage, readDeviceState } from "../jailed.ts";
import { ApiFault, type ApiRequest, send } from "./api.ts";
import type { Chroot } from "./chroot.ts";
import { findFreedPages } from "./freed-pages.ts";
import { bootRequests, CREATE_DIFF, JAILED, jailedDrive, PAUSE, restoreRequests, RESUME } from "./requests.ts";

/** How Firecracker says that the snapshot is at fault, or this CPU, and not the host's resources. */
const INCOMPATIBLE = /snapshot state|vcpu|TSC/i;

export interface FirecrackerVmOptions {
  version: string;
  shape: Shape;
  rateLimits: RateLimits;
}

export class FirecrackerVm implements Vm {
  readonly #chroot: Chroot;
  #captures = 0;

  constructor(private readonly jail: Jail, chroot: Chroot, private readonly options: FirecrackerVmOptions) {
    this.#chroot = chroot;
  }

  async boot(drives: Drives, source: BootSource): Promise<void> {
    const { version, shape, rateLimits } = this.options;
    const files = { [JAILED.kernel]: source.kernelPath, [JAILED.initramfs]: source.initramfsPath };
    await this.#start(drives, files, bootRequests(version, shape, rateLimits, source.kernelArguments, drives.attached));
  }

  async restore(drives: Drives, { deviceState, memoryPath }: RestoreSource): Promise<void> {
    this.#chroot.write(JAILED.deviceState, deviceState);
    const requests = restoreRequests(this.options.rateLimits, drives.attached?.length);
    try {
      await this.#start(drives, { [JAILED.memory]: memoryPath }, requests);
    } catch (cause) {
      if (!(cause instanceof ApiFault && INCOMPATIBLE.test(cause.reason))) throw cause;
      throw new VmmError("incompatible", `Firecracker cannot load the snapshot. ${cause.reason}`, { cause });
    }
  }

  /** Also flushes the disks: Firecracker's writes wait in the host's page cache, and it only logs a failed flush. */
  async freeze(options = { flush: true }): Promise<void> {
    if (!options.flush) return await this.request(PAUSE);
    using opened = new DisposableStack();
    const disks = await Array.fromAsync(await this.#writableDisks(), async (path) => opened.use(await Deno.open(path)));
    // What is written out while the guest still runs does not lengthen its stall.
    await settleAll(disks.map(flush));
    await this.request(PAUSE);
    await settleAll(disks.map(flush));
  }

  thaw(): Promise<void> {
    return this.request(RESUME);
  }

  /**
   * Firecracker forgets which pages are dirty as it writes them. They stay in the diff until acknowledged, and
   * since it writes into an existing diff in place, the next capture holds whatever this one failed to keep.
   */
  async capture(): Promise<PendingCapture> {
    const number = ++this.#captures;
    const [freed] = await settleAll([
      findFreedPages(this.jail.pid, this.options.shape.memoryMiB * 2 ** 20),
      this.#chroot.receive([JAILED.deviceState, JAILED.diff], () => this.request(CREATE_DIFF)),
    ]);
    const deviceState = await readDeviceState(this.#chroot.outside(JAILED.deviceState));
    return { deviceState, pages: { diffPath: this.#chroot.outside(JAILED.diff), freed }, number };
  }

  async acknowledge(captureNumber: number): Promise<void> {
    // After a later capture the file has pages that this one's layer lacks.
    if (captureNumber === this.#captures) await ifExists(Deno.remove(this.#chroot.outside(JAILED.diff)));
  }

  async dropDiskCache(): Promise<void> {
    for (const path of await this.#writableDisks()) await run(["dd", `if=${path}`, "iflag=nocache", "count=0"]);
  }

  /** No connection is held between requests. */
  close(): Promise<void> {
    return this.#chroot.unmounted();
  }

  async request(request: ApiRequest): Promise<void> {
    try {
      await send(this.#chroot.outside(JAILED.apiSocket), request);
    } catch (error) {
      if (error instanceof ApiFault) throw explainShortage(error.reason, error) ?? error;
      // A broken connection means that the process is ending, and its console says why.
      await sleep(1000, undefined, { signal: this.jail.exited }).catch(() => {});
      throw this.jail.exited.reason ?? error;
    }
  }

  async #writableDisks(): Promise<string[]> {
    return (await namesIn(this.jail.dir)).filter((name) => name.endsWith(".disk")).map((name) =>
      `${this.jail.dir}/${name}`
    );
  }

  async #start(drives: Drives, otherFiles: Record<string, string>, requests: readonly ApiRequest[]): Promise<void> {
    const disks: Record<string, string> = { [JAILED.root]: drives.root, [JAILED.tools]: drives.tools };
    const writable: string[] = [JAILED.root];
    for (const [index, { path, readOnly }] of (drives.attached ?? []).entries()) {
      disks[jailedDrive(index)] = path;
      if (!readOnly) writable.push(jailedDrive(index));
    }
    // For `freeze`, by this server and by those that adopt the VM.
    for (const name of writable) Deno.symlinkSync(disks[name], this.#chroot.outside(name));
    await this.#chroot.whileMounted(
      { ...disks, ...otherFiles },
      async () => {
        for (const request of requests) await this.request(request);
      },
      writable,
    );
  }
}

function flush(disk: Deno.FsFile): Promise<void> {
  return disk.sync().catch((cause) => {
    const code = cause.code === "ENOSPC" ? "disk_full" : "unavailable";
    throw new VmmError(code, `The guest's latest writes did not reach its disk: ${messageOf(cause)}`, { cause });
  });
}
