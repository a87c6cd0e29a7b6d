import type { Logger } from "pino";
import { type BuiltInTemplate, type Host, imageManifest, NO_EGRESS } from "../../vmm/index.ts";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { randomSecret } from "../../vmm/sys/random-id.ts";
import type { Database } from "../db/database.ts";
import type { Startup, TemplateRow } from "../db/schema/index.ts";
import { notFound } from "../errors.ts";
import { captureTemplate, startUp } from "./capture.ts";
import { ensureTemplate, findTaggedBuild, insertSnapshot, publishBuild, type TaggedBuild } from "./catalogue.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, nodeTag } from "./names.ts";

/** The templates that set-up makes. Each is booted and captured once, and again only when what it is made of changes. */
export class BuiltIns {
  readonly #locks = new KeyedLock();

  constructor(
    private readonly db: Database,
    private readonly host: Host,
    private readonly nodeId: string,
    private readonly log: Logger,
  ) {}

  /** Lists them all, and builds the first. The others wait for their first use. */
  async install(): Promise<TaggedBuild> {
    const { templates } = this.host.assets;
    for (const { name } of templates) await this.#ensureListed(name);
    return await this.ensureBuilt(templates[0].name);
  }

  isCurrent({ template, build }: TaggedBuild): boolean {
    const source = this.#sourceOf(template.name);
    // One that this release no longer ships stays as it was built.
    return !source || build.recipe === this.#recipeOf(source);
  }

  startupOf(name: string | null): Startup | undefined {
    const { startCommand: command, readyCommand } = this.#sourceOf(name) ?? {};
    return command ? { command, readyCommand, user: "root" } : undefined;
  }

  ensureBuilt(name: string): Promise<TaggedBuild> {
    const find = (): Promise<TaggedBuild | undefined> =>
      findTaggedBuild(this.db, BUILT_IN_TEAM, { name }, [nodeTag(this.nodeId)]);
    return this.#locks.run(name, async () => {
      const built = await find();
      if (built && this.isCurrent(built)) return built;
      const source = this.#sourceOf(name);
      if (!source) throw notFound("The template", name);
      await this.#build(source);
      return (await find())!;
    });
  }

  async #build(source: BuiltInTemplate): Promise<void> {
    const { db, host, nodeId } = this;
    const log = this.log.child({ template: source.name });
    log.info("Booting a built-in template to take its snapshot; this is done once");
    const { id: templateId } = await this.#ensureListed(source.name);
    using hold = host.layers.hold();
    // A vCPU with no core to run on only slows the others, and the emulator runs them all on one.
    const cores = host.origin.hypervisor.accelerator === "tcg" ? 1 : navigator.hardwareConcurrency;
    const shape = { vcpus: Math.min(source.vcpus, cores), memoryMiB: source.memoryMiB };
    const manifest = imageManifest(shape, await host.layers.import(source.disk, hold), { user: "user", env: {} });
    const identity = { ...manifest.defaults, sandboxId: "", templateId, accessToken: randomSecret() };
    await using machine = await host.start({ manifest, identity, egress: NO_EGRESS, tenant: BUILT_IN_TEAM });

    const startup = this.startupOf(source.name);
    const write = (text: string): void => log.debug(text);
    if (startup) await startUp(machine, startup, { write, output: () => ({ write, [Symbol.dispose]() {} }) });
    using capture = await captureTemplate(machine);
    await capture.sync();
    await db.transaction(async (tx) => {
      const snapshotId = await insertSnapshot(tx, nodeId, capture.manifest);
      const values = { templateId, snapshotId, recipe: this.#recipeOf(source) };
      await publishBuild(tx, values, capture.manifest, [DEFAULT_TAG, nodeTag(nodeId)]);
    });
  }

  #ensureListed(name: string): Promise<TemplateRow> {
    return ensureTemplate(this.db, { teamId: BUILT_IN_TEAM, name, kind: "template", public: true });
  }

  #sourceOf(name: string | null): BuiltInTemplate | undefined {
    return this.host.assets.templates.find((source) => source.name === name);
  }

  #recipeOf({ disk, ...settings }: BuiltInTemplate): string {
    const { assets, tools, origin } = this.host;
    const files = [...disk.layerPaths, assets.kernelPath, assets.initramfsPath].map((path) =>
      path.split("/").slice(-2)
    );
    const ingredients = [settings, files, tools, origin.hypervisor, origin.cpu];
    return sha256(JSON.stringify(ingredients));
  }
}
