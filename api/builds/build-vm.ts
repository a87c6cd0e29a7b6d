import { setTimeout as sleep } from "node:timers/promises";
import * as vmm from "../../vmm/index.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { invalid } from "../errors.ts";
import { runToSuccess } from "../templates/capture.ts";
import { cacheKey } from "./cache.ts";
import { UPLOAD_PATH } from "./guest-scripts.ts";
import type { BuildJob, Job } from "./job.ts";
import type { Action } from "./steps.ts";
import { uploadKey } from "./uploads.ts";

const BUSY_RETRY_MS = 1000;

/** A disk under construction. Its VM is booted only when a step is not in the cache. */
export class BuildVm implements AsyncDisposable {
  #machine?: vmm.Machine;
  /** Whether the VM has done the user's work, which leaves processes and cached files in its memory. */
  #isUsed = false;
  #largest?: vmm.Shape;

  constructor(private readonly job: BuildJob, readonly shape: vmm.Shape, public disk: vmm.RootDisk) {}

  /** A key names the very layers under the step, so a step that is run again invalidates all those after it. */
  async apply(action: Action, force: boolean): Promise<void> {
    const { cache, log } = this.job;
    const key = cacheKey("step", this.disk.layers, action);
    let result = force || this.#machine ? undefined : await cache.find(key);
    if (result) {
      log.write("CACHED");
    } else {
      this.#isUsed ||= typeof action.command === "string" || action.filesHash !== undefined;
      if (action.filesHash) await deliverUpload(this.job, await this.machine(), action.filesHash, UPLOAD_PATH);
      await this.run(action);
      using capture = await (await this.machine()).capture({ memory: false, needsFlush: true });
      result = await cache.keep(key, capture.manifest);
    }
    this.disk = result.manifest.disk;
  }

  /** As root, unless the action says otherwise. */
  async run({ user = "root", ...action }: Action): Promise<void> {
    const { signal, log } = this.job;
    await runToSuccess(await this.machine(), { ...action, user, signal, endsWithProgram: true }, log);
  }

  async machine(): Promise<vmm.Machine> {
    const sizes = this.#largest ? { shape: this.#largest, size: this.shape } : { shape: this.shape };
    const manifest = {
      version: vmm.MANIFEST_VERSION,
      ...sizes,
      disk: this.disk,
      defaults: { user: "root", env: {} },
    } as const;
    return this.#machine ??= await startBuildMachine(this.job, manifest, vmm.OPEN_EGRESS);
  }

  /** A template's memory is in every sandbox, so it comes from a boot that has seen none of the steps. */
  async prepareForTemplate(largest?: vmm.Shape): Promise<void> {
    this.#largest = largest;
    if (this.#isUsed || largest) await this[Symbol.asyncDispose]();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#machine?.destroy();
    this.#machine = undefined;
    this.#isUsed = false;
  }
}

export async function deliverUpload(job: Job, machine: vmm.Machine, filesHash: string, path: string): Promise<void> {
  const { parts: { uploads }, teamId, signal } = job;
  const key = uploadKey(teamId, filesHash);
  if (!await uploads.has(key)) throw invalid(`The files of this step, ${filesHash}, were not uploaded`);
  await vmm.writeInGuest(machine, path, uploads.read(key), signal);
}

/** A VM that is no sandbox: nobody else can reach it, and a server that finds it after a crash ends it. */
export async function startBuildMachine(
  job: Job,
  manifest: vmm.Manifest,
  egress: vmm.EgressPolicy,
): Promise<vmm.Machine> {
  const { parts, templateId, teamId, signal } = job;
  const identity = { ...manifest.defaults, sandboxId: "", templateId, accessToken: randomSecret() };
  while (true) {
    signal.throwIfAborted();
    try {
      return await parts.host.machines.start({ manifest, identity, egress, tenant: teamId });
    } catch (error) {
      // No client repeats a build as it does a create, so a build waits out a full host.
      if (!(error instanceof VmmError && error.code === "busy")) throw error;
      await sleep(BUSY_RETRY_MS);
    }
  }
}
