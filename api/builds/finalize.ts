/** A build's last stage: start the template's program, wait until it is ready, and capture the VM. */
import { setTimeout as sleep } from "node:timers/promises";
import type { GuestDefaults } from "../../envd/wire.ts";
import type { Startup } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { runInGuest } from "../templates/guest-commands.ts";
import { type Cached, cacheKey } from "./cache.ts";
import { doNothing, makeWorkdir, requireFreeSpace, withStandIns } from "./guest-scripts.ts";
import type { BuildJob } from "./job.ts";
import type { Workbench } from "./workbench.ts";

const READY_TIMEOUT_MS = 600_000;
const READY_RETRY_MS = 500;
/** What E2B gives a start command that has no ready command. */
const DEFAULT_READY_COMMAND = "sleep 20";
/** A stack holds 255 layers, and a sandbox needs some for itself. */
const MAX_BASE_DEPTH = 160;

export interface Finish {
  defaults: GuestDefaults;
  startup?: Startup;
  minFreeDiskMb: number;
}

export async function finalize(job: BuildJob, bench: Workbench, finish: Finish, force: boolean): Promise<Cached> {
  const { services: { host }, templateId, cache, log } = job;
  const { defaults, startup, minFreeDiskMb } = finish;
  log.begin("finalize", "Taking the template's snapshot");
  const { origin, tools, assets } = host.parts;
  const platform = [origin.hypervisor, origin.cpu, tools, assets.kernelVersion];
  // A start command may have kept the template's id, which is in its environment.
  const key = cacheKey("template", bench.disk.layers, bench.shape, finish, platform, startup && templateId);
  const cached = force ? undefined : await cache.find(key);
  if (cached) {
    log.write("CACHED");
    return cached;
  }

  await bench.discardUsedMachine();
  if (defaults.workdir) await bench.run({ command: makeWorkdir(defaults.workdir, defaults.user) });
  // Better to fail here than in every sandbox, if the default user does not exist.
  await bench.run({ command: doNothing(), user: defaults.user });
  const machine = await bench.machine();
  if (startup) await startUp(job, bench, startup, defaults.env);
  if (minFreeDiskMb > 0) await bench.run({ command: requireFreeSpace(`${minFreeDiskMb}`) });
  await machine.guest.warmUp();
  using capture = await machine.capture({ memory: true, stayFrozen: true });

  // Sandboxes share the steps' layers as they do an image's, so those are not to be merged with their own.
  const { disk } = capture.manifest;
  const baseDepth = disk.layers.length <= MAX_BASE_DEPTH ? disk.layers.length : disk.baseDepth;
  return await cache.keep(key, { ...capture.manifest, defaults, disk: { ...disk, baseDepth } });
}

async function startUp(job: BuildJob, bench: Workbench, startup: Startup, env: Record<string, string>): Promise<void> {
  const { command, readyCommand = DEFAULT_READY_COMMAND, ...context } = startup;
  const waited = new AbortController();
  const signal = AbortSignal.any([job.signal, waited.signal]);
  const tooLong = `The ready command '${readyCommand.slice(0, 500)}' did not succeed in ${READY_TIMEOUT_MS / 1000} s`;
  const timer = setTimeout(() => waited.abort(new ApiError(400, tooLong)), READY_TIMEOUT_MS);
  const machine = await bench.machine();
  if (command) job.log.write(`Starting: ${command}`);
  // The process outlives our interest in its output. If it fails before it is ready, so does the build.
  const watched = command && bench.run({ ...context, command, env }, signal).catch((error) => waited.abort(error));
  try {
    job.log.write(`Waiting for: ${readyCommand}`);
    const check = { ...context, command: withStandIns(readyCommand), env, signal };
    for (let previous = "";;) {
      let printed = "";
      const onOutput = (text: string): void => void (printed = (printed + text).slice(-2000));
      if (await runInGuest(machine, { ...check, onOutput }) === 0) break;
      using output = job.log.output();
      if (printed !== previous) output.write(previous = printed);
      await sleep(READY_RETRY_MS, undefined, { signal });
    }
    signal.throwIfAborted();
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
    waited.abort();
    await watched;
  }
}
