/** A build's last stage: the template's snapshot, from the cache or from a fresh boot of its disk. */
import type { GuestDefaults, Shape } from "../../vmm/index.ts";
import type { Startup } from "../db/schema/index.ts";
import { awaitUnits, startUp } from "../templates/capture.ts";
import type { BuildVm } from "./build-vm.ts";
import { type Cached, cacheKey } from "./cache.ts";
import { doNothing, makeWorkdir, requireFreeSpace } from "./guest-scripts.ts";
import type { BuildJob } from "./job.ts";

/** A stack holds 255 layers, and a sandbox needs some for itself. */
const MAX_BASE_DEPTH = 160;

export interface Finish {
  defaults: GuestDefaults;
  startup?: Startup;
  minFreeDiskMb: number;
  /** What its sandboxes can grow to. */
  largest?: Shape;
}

export async function finalize(job: BuildJob, vm: BuildVm, finish: Finish, force: boolean): Promise<Cached> {
  const { parts: { host }, templateId, cache, log } = job;
  const { defaults, startup, minFreeDiskMb } = finish;
  log.write("Taking the template's snapshot");
  const { origin, tools, assets } = host;
  const platform = [origin.hypervisor, origin.cpu, tools, assets.kernelVersion];
  // A start command may have kept the template's id, which is in its environment.
  const key = cacheKey("template", vm.disk.layers, vm.shape, finish, platform, startup && templateId);
  const cached = force ? undefined : await cache.find(key);
  if (cached) {
    log.write("CACHED");
    return cached;
  }

  await vm.prepareForTemplate(finish.largest);
  if (defaults.workdir) await vm.run({ command: makeWorkdir(defaults.workdir, defaults.user) });
  // Better to fail here than in every sandbox, if the default user does not exist.
  await vm.run({ command: doNothing(), user: defaults.user });
  const machine = await vm.machine();
  await awaitUnits(machine, log, job.signal);
  if (startup) await startUp(machine, { ...startup, env: defaults.env, signal: job.signal }, log);
  if (minFreeDiskMb > 0) await vm.run({ command: requireFreeSpace(`${minFreeDiskMb}`) });
  using capture = await machine.captureTemplate();

  // Sandboxes share the steps' layers as they do an image's, so those are not to be merged with their own.
  const { disk } = capture.manifest;
  const baseDepth = disk.layers.length <= MAX_BASE_DEPTH ? disk.layers.length : disk.baseDepth;
  return await cache.keep(key, { ...capture.manifest, defaults, disk: { ...disk, baseDepth } });
}
