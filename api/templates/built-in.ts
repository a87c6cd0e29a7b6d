import { and, eq } from "drizzle-orm";
import type { Logger } from "pino";
import packageJson from "../../package.json" with { type: "json" };
import * as vmm from "../../vmm/index.ts";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { ifExists } from "../../vmm/sys/files.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import { type Database, withoutQuery } from "../db/database.ts";
import { type Startup, storedLayers, type TemplateRow, templates, templateTags } from "../db/schema/index.ts";
import { ApiError, notFound, toApiError } from "../errors.ts";
import { awaitUnits, type CommandLog, runToSuccess, startUp } from "./capture.ts";
import {
  ensureTemplate,
  findTaggedBuild,
  insertSnapshot,
  publishBuild,
  removeTags,
  type TaggedBuild,
} from "./catalogue.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, nodeTag } from "./names.ts";
import { Preparations } from "./preparations.ts";

const DEFAULTS = { user: "user", env: {} };
const [BASE] = vmm.BUILT_IN_TEMPLATES;

export interface BuiltInSettings extends vmm.OperatorChoices {
  cacheDir: string;
}

/** The templates that every server has. Each is booted and captured once, and again only when its makings change. */
export class BuiltIns {
  readonly disks: vmm.TemplateDisks;
  readonly #locks = new KeyedLock();
  readonly #preparations = new Preparations();
  /** By name, those that the cache is known to have. */
  readonly #madeDisks = new Map<string, vmm.DiskAsset>();
  /** The names of those that have lost a layer, and are not rebuilt yet. */
  readonly #damaged = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly host: vmm.Host,
    private readonly nodeId: string,
    private readonly log: Logger,
    private readonly settings: BuiltInSettings,
  ) {
    this.disks = new vmm.TemplateDisks(settings.cacheDir, (line) => log.info(line));
  }

  /** Lists them all, and builds `base`. The others wait for their first use. */
  async install(): Promise<TaggedBuild> {
    for (const source of vmm.BUILT_IN_TEMPLATES) {
      await this.#ensureListed(source.name);
      await this.#findDisk(source);
    }
    await this.repair();
    return await this.ensureBuilt(BASE.name);
  }

  /** Makes those whose disks the cache lacks, in the background. */
  prepare(names: readonly string[]): void {
    for (const name of names.filter((name) => !this.#madeDisks.has(name))) {
      this.#preparations.start(name, (onProgress) => this.ensureBuilt(name, onProgress));
    }
  }

  get isBaseDamaged(): boolean {
    return this.#damaged.has(BASE.name);
  }

  /** Rebuilds those that have lost a layer. They are made of the cache's files alone, so nothing is lost for good. */
  async repair(): Promise<void> {
    for (const name of this.#madeDisks.keys()) {
      const built = await this.#find(name);
      if (built && this.isCurrent(built) && !await this.#hasLayers(built)) {
        this.log.error({ template: name }, "A built-in template has lost a layer");
        this.#damaged.add(name);
      }
      if (this.#damaged.has(name)) await this.ensureBuilt(name);
    }
  }

  /** For a start that met damage which only reading shows. */
  reportDamage({ template }: TaggedBuild): void {
    if (template.teamId === BUILT_IN_TEAM) this.#damaged.add(template.name!);
  }

  /** Each node of a cluster has its own builds. This lets go of those whose node is no longer among `nodeIds`. */
  async forgetNodesOtherThan(nodeIds: string[]): Promise<void> {
    const all = await this.db.select({ id: templates.id, tag: templateTags.tag }).from(templateTags)
      .innerJoin(templates, eq(templates.id, templateTags.templateId)).where(eq(templates.teamId, BUILT_IN_TEAM));
    const kept = [DEFAULT_TAG, ...nodeIds.map(nodeTag)];
    for (const { id, tag } of all) {
      if (!kept.includes(tag)) await this.db.transaction((tx) => removeTags(tx, id, [tag]));
    }
  }

  isCurrent({ template, build }: TaggedBuild): boolean {
    const source = this.#sourceOf(template.name);
    // One that this release no longer ships stays as it was built.
    if (!source) return true;
    const disk = this.#madeDisks.get(source.name);
    return disk !== undefined && build.recipe === this.#recipeOf(source, disk) && !this.#damaged.has(source.name);
  }

  startupOf(name: string | null): Startup | undefined {
    const { startCommand: command, readyCommand } = this.#sourceOf(name) ?? {};
    return command ? { command, readyCommand, user: "root" } : undefined;
  }

  /** Waits for a boot, but not for Debian's packages. Meanwhile an earlier release's build serves, if there is one. */
  async withoutLongWait(name: string): Promise<TaggedBuild> {
    const source = this.#sourceOf(name);
    if (!source || (!this.#preparations.has(name) && await this.#findDisk(source))) return this.ensureBuilt(name);
    this.#preparations.start(name, (onProgress) => this.ensureBuilt(name, onProgress));
    const earlier = await this.#find(name);
    if (earlier && !this.#damaged.has(name) && !this.host.machines.whyCannotRestore(earlier.manifest)) return earlier;
    throw this.#preparations.refusal(name);
  }

  async ensureBuilt(name: string, onProgress?: (line: string) => void): Promise<TaggedBuild> {
    const source = this.#sourceOf(name);
    if (source) this.#madeDisks.set(name, await this.disks.ensure(source, onProgress));
    return await this.#locks.run(name, async () => {
      const built = await this.#find(name);
      if (built && this.isCurrent(built)) return built;
      if (!source) throw notFound("The template", name);
      onProgress?.(`${name}: booting it to take its snapshot`);
      await this.#build(source, this.#madeDisks.get(name)!).catch((cause) => {
        const { code, message } = toApiError(cause);
        const why = code === "internal" ? messageOf(withoutQuery(cause)) : message;
        this.log.error({ err: cause, template: name }, "Cannot build a built-in template");
        // Whatever went wrong in its guest is not the caller's doing.
        const kind = code === "busy" || code === "disk_full" ? code : "unavailable";
        throw new ApiError(kind, `Cannot build the built-in template ${name}: ${why}`, {
          cause,
          retry: code === "busy",
        });
      });
      this.#damaged.delete(name);
      return (await this.#find(name))!;
    });
  }

  async #build(source: vmm.TemplateRecipe, disk: vmm.DiskAsset): Promise<void> {
    const { db, host, nodeId } = this;
    const log = this.log.child({ template: source.name });
    log.info("Booting a built-in template to take its snapshot; this is done once");
    const { id: templateId } = await this.#ensureListed(source.name);
    using hold = host.layers.hold();
    await host.layers.import(host.assets.tools, hold);
    const manifest = vmm.imageManifest(this.#shapeOf(source), await host.layers.import(disk, hold), DEFAULTS);
    const identity = { ...manifest.defaults, sandboxId: "", templateId, accessToken: randomSecret() };
    await using machine = await host.start({ manifest, identity, egress: vmm.NO_EGRESS, tenant: BUILT_IN_TEAM });

    const startup = this.startupOf(source.name);
    const write = (text: string): void => log.debug(text);
    const commandLog: CommandLog = { write, output: () => ({ write, [Symbol.dispose]() {} }) };
    await awaitUnits(machine, commandLog);
    if (source.setUp) await runToSuccess(machine, { command: source.setUp(this.settings), user: "root" }, commandLog);
    if (startup) await startUp(machine, startup, commandLog);
    using capture = await machine.captureTemplate();
    await capture.sync();
    await db.transaction(async (tx) => {
      const snapshotId = await insertSnapshot(tx, nodeId, capture.manifest);
      const values = { templateId, snapshotId, recipe: this.#recipeOf(source, disk) };
      await publishBuild(tx, values, capture.manifest, [DEFAULT_TAG, nodeTag(nodeId)]);
    });
  }

  async #findDisk(source: vmm.TemplateRecipe): Promise<boolean> {
    const disk = await this.disks.find(source);
    if (disk) this.#madeDisks.set(source.name, disk);
    return disk !== undefined;
  }

  #find(name: string): Promise<TaggedBuild | undefined> {
    return findTaggedBuild(this.db, BUILT_IN_TEAM, { name }, [nodeTag(this.nodeId)]);
  }

  /** What the object store has may have been evicted from the disk. */
  async #hasLayers({ manifest }: TaggedBuild): Promise<boolean> {
    for (const id of vmm.layersOf(manifest)) {
      if (await ifExists(Deno.stat(this.host.layers.path(id)))) continue;
      const isStored = and(eq(storedLayers.id, id), eq(storedLayers.state, "stored"));
      if (await this.db.$count(storedLayers, isStored) === 0) return false;
    }
    return true;
  }

  /** A vCPU with no core to run on only slows the others, and the emulator runs them all on one. */
  #shapeOf({ vcpus, memoryMiB }: vmm.Shape): vmm.Shape {
    const cores = this.host.origin.hypervisor.accelerator === "tcg" ? 1 : navigator.hardwareConcurrency;
    return { vcpus: Math.min(vcpus, cores), memoryMiB };
  }

  #ensureListed(name: string): Promise<TemplateRow> {
    return ensureTemplate(this.db, { teamId: BUILT_IN_TEAM, name, kind: "template", public: true });
  }

  #sourceOf(name: string | null): vmm.TemplateRecipe | undefined {
    return vmm.BUILT_IN_TEMPLATES.find((source) => source.name === name);
  }

  #recipeOf({ root: _, setUp, ...settings }: vmm.TemplateRecipe, disk: vmm.DiskAsset): string {
    const { assets, tools, origin } = this.host;
    const files = [...disk.layerPaths, assets.kernelPath, assets.initramfsPath].map((path) =>
      path.split("/").slice(-2)
    );
    const boot = [this.#shapeOf(settings), DEFAULTS, vmm.KERNEL_ARGUMENTS, packageJson.version];
    const ingredients = [settings, setUp?.(this.settings), files, tools, origin.hypervisor, origin.cpu, boot];
    return sha256(JSON.stringify(ingredients));
  }
}
