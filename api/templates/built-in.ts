/** The templates that set-up makes. Each is booted and captured once, and again only when what it is made of changes. */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { BuiltInTemplate } from "../../vmm/assets/guest-assets.ts";
import type { Shape } from "../../vmm/hypervisor/hypervisor.ts";
import type { Machine } from "../../vmm/machines/machine.ts";
import { NO_EGRESS } from "../../vmm/network/network.ts";
import { imageManifest } from "../../vmm/snapshots/manifest.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { notFound } from "../errors.ts";
import type { Services } from "../services.ts";
import { ensureTemplate, findTaggedBuild, insertSnapshot, publishBuild, type TaggedBuild } from "./catalogue.ts";
import { runInGuest, startInGuest } from "./guest-commands.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, nodeTag } from "./names.ts";

const READY_TIMEOUT_MS = 600_000;

/** Lists them all, and builds the first. The others wait for their first use. */
export async function installBuiltIns(services: Services): Promise<TaggedBuild> {
  const { templates } = services.host.parts.assets;
  for (const { name } of templates) {
    await ensureTemplate(services.db, { teamId: BUILT_IN_TEAM, name, kind: "template", public: true });
  }
  return buildBuiltIn(services, templates[0].name);
}

export function isCurrentBuiltIn(services: Services, { template, build }: TaggedBuild): boolean {
  const source = sourceOf(services, template.name);
  // One that this release no longer ships stays as it was built.
  return !source || build.recipe === recipeOf(services, source);
}

export function buildBuiltIn(services: Services, name: string): Promise<TaggedBuild> {
  const { db, host, nodeId } = services;
  const find = (): Promise<TaggedBuild | undefined> => findTaggedBuild(db, BUILT_IN_TEAM, { name }, [nodeTag(nodeId)]);
  return host.locks.run(`built-in ${name}`, async () => {
    const built = await find();
    if (built && isCurrentBuiltIn(services, built)) return built;
    const source = sourceOf(services, name);
    if (!source) throw notFound("The template", name);
    await build(services, source);
    return (await find())!;
  });
}

async function build(services: Services, source: BuiltInTemplate): Promise<void> {
  const { db, host, nodeId, log } = services;
  log.info({ template: source.name }, "Booting a built-in template to take its snapshot; this is done once");
  const template = await ensureTemplate(db, { teamId: BUILT_IN_TEAM, name: source.name, kind: "template" });
  using hold = host.layers.hold();
  const image = await host.layers.import(source.disk, hold);
  const manifest = imageManifest(shapeOf(services, source), image, { user: "user", env: {} });
  const identity = { ...manifest.defaults, sandboxId: "", templateId: template.id, accessToken: randomSecret() };
  await using machine = await host.start({ manifest, identity, egress: NO_EGRESS, tenant: BUILT_IN_TEAM });

  if (source.startCommand) await startInGuest(machine, { command: source.startCommand, user: "root" });
  if (source.readyCommand) await waitUntilReady(machine, source.readyCommand);
  await machine.guest.warmUp();
  using capture = await machine.capture({ memory: true, stayFrozen: true });
  await capture.sync();
  await db.transaction(async (tx) => {
    const snapshotId = await insertSnapshot(tx, nodeId, capture.manifest);
    const values = { templateId: template.id, snapshotId, recipe: recipeOf(services, source) };
    await publishBuild(tx, values, capture.manifest, [DEFAULT_TAG, nodeTag(nodeId)]);
  });
}

async function waitUntilReady(machine: Machine, command: string): Promise<void> {
  const signal = AbortSignal.timeout(READY_TIMEOUT_MS);
  while (await runInGuest(machine, { command, user: "root", signal }) !== 0) await sleep(1000, undefined, { signal });
}

function sourceOf({ host }: Services, name: string | null): BuiltInTemplate | undefined {
  return host.parts.assets.templates.find((source) => source.name === name);
}

function shapeOf({ host }: Services, { vcpus, memoryMiB }: BuiltInTemplate): Shape {
  // A vCPU with no core to run on only slows the others, and the emulator runs them all on one.
  const cores = host.parts.origin.hypervisor.accelerator === "tcg" ? 1 : navigator.hardwareConcurrency;
  return { vcpus: Math.min(vcpus, cores), memoryMiB };
}

function recipeOf({ host }: Services, source: BuiltInTemplate): string {
  const { assets, tools, origin } = host.parts;
  const { disk, ...settings } = source;
  const files = [...disk.layerPaths, assets.kernelPath, assets.initramfsPath].map((path) => path.split("/").slice(-2));
  const ingredients = [settings, files, tools, origin.hypervisor, origin.cpu];
  return createHash("sha256").update(JSON.stringify(ingredients)).digest("hex");
}
