/** What a build's first step starts from. */
import { posix } from "node:path";
import * as vmm from "../../vmm/index.ts";
import { throughOutage } from "../db/database.ts";
import type { Startup } from "../db/schema/index.ts";
import type { TaggedBuild } from "../templates/catalogue.ts";
import { BUILT_IN_TEAM } from "../templates/names.ts";
import { startBuildMachine } from "./build-vm.ts";
import { type BuilderOptions, buildImage, type DockerfileRequest } from "./buildkit.ts";
import { cacheKey, chainCache } from "./cache.ts";
import type { StageSettings } from "./dockerfile.ts";
import type { ImageSource } from "./image-source.ts";
import { type BuildJob, type Job, openWorkspace } from "./job.ts";
import { findBuild } from "./records.ts";

export interface Base {
  disk: vmm.RootDisk;
  defaults: vmm.GuestDefaults;
  startup?: Startup;
}

/** `user` applies unless the image names one. */
export async function baseOfImage(
  { parts, hold, signal, log }: BuildJob,
  source: ImageSource,
  wanted: { user: string; diskBytes?: number },
): Promise<Base> {
  log.begin("base", `FROM ${source.name}`);
  using image = await source.open(signal);
  await using workspace = await openWorkspace({ parts, hold, signal }, (message) => log.write(message));
  const cache = chainCache(parts, parts.conversions, source.cacheOwner, hold, signal);
  const { stack, sizeBytes } = await vmm.diskOfImage(image, wanted.diskBytes, cache, workspace);
  const { env, workdir, user = wanted.user } = image.settings;
  const disk = { layers: stack, sizeBytes, baseDepth: stack.length };
  return { disk, defaults: { env, user, workdir: workdir && posix.resolve("/", workdir) } };
}

/** As in E2B, commands run as `user` in its home unless the Dockerfile says otherwise. */
export async function baseOfDockerfile(
  job: BuildJob,
  request: DockerfileRequest,
  { setsUser, setsWorkdir, startCommand: command }: StageSettings,
  options: BuilderOptions & { diskBytes?: number },
): Promise<Base> {
  job.log.begin("base", "Building the Dockerfile");
  await using workspace = await openWorkspace(job, () => {});
  const path = `${workspace.scratchDir}/image.tar`;
  await buildImage(job, request, options, (archive) => vmm.writeScratchFile(workspace, path, archive));
  const source = { name: "the Dockerfile's image", cacheOwner: job.teamId, open: () => vmm.openDockerSave(path) };
  const { disk, defaults: own } = await baseOfImage(job, source, { user: "root", diskBytes: options.diskBytes });
  const place = { user: setsUser ? own.user : "user", workdir: setsWorkdir ? own.workdir : "/home/user" };
  return { disk, defaults: { env: own.env, ...place }, startup: command ? { command, ...place } : undefined };
}

export async function baseOfTemplate(job: BuildJob, parent: TaggedBuild): Promise<Base> {
  job.log.begin("base", `FROM TEMPLATE ${parent.template.name ?? parent.template.id}`);
  const manifest = vmm.parseManifest(parent.manifest);
  job.hold.add(vmm.layersOf(manifest));
  const base = { disk: manifest.disk, defaults: manifest.defaults, startup: await startupOf(job, parent) };
  if (job.parts.host.machines.whyCannotRestore(manifest)) {
    job.log.write("Its memory cannot be restored here, so writes that had not reached its disk are left out", "warn");
    return base;
  }
  const key = cacheKey("flushed", parent.snapshotId);
  const flushed = await job.cache.find(key) ?? await job.cache.keep(key, await flushDisk(job, manifest));
  return { ...base, disk: flushed.manifest.disk };
}

/** A snapshot of the disk alone. Some of a guest's files may be only in its memory, so it is woken to write them out. */
export async function flushDisk(job: Job, manifest: vmm.Manifest): Promise<vmm.Manifest> {
  if (!manifest.memory) return manifest;
  await using machine = await startBuildMachine(job, manifest, vmm.NO_EGRESS);
  using capture = await machine.capture({ memory: false, stayFrozen: true, needsFlush: true });
  job.hold.add(vmm.layersOf(capture.manifest));
  return capture.manifest;
}

export async function startupOf(
  { parts, signal }: Job,
  { template, build }: TaggedBuild,
): Promise<Startup | undefined> {
  if (template.teamId === BUILT_IN_TEAM) return parts.templates.builtIns.startupOf(template.name);
  return (await throughOutage(() => findBuild(parts.db, template.id, build.id), signal)).run?.startup ?? undefined;
}
