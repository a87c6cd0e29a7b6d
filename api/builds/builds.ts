import { eq, lte } from "drizzle-orm";
import type { Logger } from "pino";
import { type LayerHold, type Manifest, type RootDisk, SpaceReserve } from "../../vmm/index.ts";
import type { Chunks } from "../../vmm/sys/bytes.ts";
import { ifExists } from "../../vmm/sys/files.ts";
import { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import { runPeriodically } from "../../vmm/sys/periodic.ts";
import { buildCache, type BuildLogRow, type TemplateRow, templates } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { expireReplacedBuilds, type TaggedBuild } from "../templates/catalogue.ts";
import { expireCache } from "./cache.ts";
import { diskOfDrive, type DriveSource } from "./drives.ts";
import { findOrBuildImage, type ImageRequest } from "./image-templates.ts";
import type { BuildParts } from "./job.ts";
import { expireLogs, type LogQuery, readLog, storable } from "./log.ts";
import { type PushRequest, pushTemplate } from "./push.ts";
import { BuildQueue, type BuildSettings } from "./queue.ts";
import { type BuildRecord, failAbandoned, failBuildsOfNode, findBuild, markRefused, reportAlive } from "./records.ts";
import { type BuildRecipe, type BuildRequest, requestBuild, startBuild } from "./start.ts";
import { isUploadToken, openUploadDirectory, uploadKey, type UploadStore, uploadToken } from "./uploads.ts";
import { type Hardware, variantOf } from "./variants.ts";

export interface BuildsOptions extends Pick<BuildParts, "db" | "host" | "templates" | "nodeId" | "imageUser"> {
  /** On the filesystem of the layers. */
  dir: string;
  /** In place of a directory of this node's own. */
  uploads?: UploadStore;
  /** Signs the URLs of uploads. */
  secret: string;
  settings: BuildSettings;
  log: Logger;
}

/** The owner of all that makes a template from an image or another template, and of pushes to a registry. */
export class Builds {
  /** The images that callers here are waiting for, by team and name. */
  readonly #awaitedImages = new Map<string, Promise<TaggedBuild>>();

  private constructor(private readonly parts: BuildParts & BuildsOptions) {}

  static async open(options: BuildsOptions): Promise<Builds> {
    const { dir, settings } = options;
    const scratchDir = `${dir}/scratch`;
    await ifExists(Deno.remove(scratchDir, { recursive: true }));
    await Deno.mkdir(scratchDir, { recursive: true, mode: 0o700 });
    const uploads = options.uploads ?? await openUploadDirectory(`${dir}/uploads`);
    const own = { queue: new BuildQueue(settings), conversions: new KeyedLock(), registries: settings.registries };
    return new Builds({ ...options, ...own, uploads, scratchDir });
  }

  request(teamId: string, request: BuildRequest): ReturnType<typeof requestBuild> {
    return requestBuild(this.parts.db, teamId, request);
  }

  start(caller: Caller, record: BuildRecord, recipe: BuildRecipe): Promise<void> {
    return startBuild(this.parts, caller, record, recipe);
  }

  /** For a start that failed through its client's fault. Else the build would wait for a day. */
  refuse({ build }: BuildRecord, message: string): Promise<void> {
    return markRefused(this.parts.db, build.id, storable(message));
  }

  /** Even a public template's builds are its team's alone: their logs may show secrets. */
  async own(teamId: string, templateName: string, buildId: string): Promise<BuildRecord> {
    const { db, templates } = this.parts;
    const template = await templates.own(teamId, templateName);
    // AgentENV's clients name a template's newest build by the template's id.
    const newest = buildId === template.id
      ? (await templates.queries.builds(template, { limit: 1 })).items[0]
      : undefined;
    return findBuild(db, template.id, newest?.id ?? buildId);
  }

  log({ build }: BuildRecord, query: LogQuery): Promise<BuildLogRow[]> {
    return readLog(this.parts.db, build.id, query);
  }

  templateOfImage(caller: Caller, request: ImageRequest): Promise<TaggedBuild> {
    return findOrBuildImage(this.parts, this.#awaitedImages, caller, request);
  }

  /** The disk of an attached drive. Its layers are added to `hold`. */
  driveOf(caller: Caller, source: DriveSource, hold: LayerHold): Promise<RootDisk> {
    return diskOfDrive(this.parts, caller, source, hold);
  }

  /** A snapshot of the template on other hardware. Its layers are added to `hold`. */
  variantOf(teamId: string, template: TaggedBuild, hardware: Hardware, hold: LayerHold): Promise<Manifest> {
    return variantOf(this.parts, teamId, template, hardware, hold);
  }

  /** Templates name their own layers, so none is harmed. */
  async pruneCache(unusedSince: Date): Promise<void> {
    await this.parts.db.delete(buildCache).where(lte(buildCache.usedAt, unusedSince));
    await this.parts.uploads.expire(unusedSince);
  }

  push(caller: Caller, templateName: string, request: PushRequest): ReturnType<typeof pushTemplate> {
    return pushTemplate(this.parts, caller, templateName, request);
  }

  /** Whether the team has uploaded those files, and the token that lets it. */
  async offerUpload({ id, teamId }: TemplateRow, hash: string): Promise<{ present: boolean; token: string }> {
    const { uploads, secret } = this.parts;
    return { present: await uploads.has(uploadKey(teamId, hash)), token: uploadToken(secret, id, hash) };
  }

  async upload(templateId: string, hash: string, token: string, body: Chunks, statedBytes: number): Promise<void> {
    const { db, host, uploads, secret, settings: { maxUploadBytes } } = this.parts;
    if (!isUploadToken(token, secret, templateId, hash)) {
      throw new ApiError("forbidden", "The upload URL is not valid, or has expired");
    }
    const [template] = await db.select().from(templates).where(eq(templates.id, templateId));
    if (!template) throw notFound("The template", templateId);

    const tooLarge = new ApiError("too_large", `The upload is larger than the limit of ${maxUploadBytes} bytes`);
    if (statedBytes > maxUploadBytes) throw tooLarge;
    const reserve = new SpaceReserve(host.layers.dir, host.layers.reserveBytes);
    async function* content(): AsyncGenerator<Uint8Array> {
      let sizeBytes = 0;
      for await (const chunk of body) {
        if ((sizeBytes += chunk.length) > maxUploadBytes) throw tooLarge;
        reserve.assertRoomFor(chunk.length);
        yield chunk;
      }
    }
    await uploads.write(uploadKey(template.teamId, hash), content());
  }

  /** Settles what an earlier server left, then looks after the builds. Disposing it ends those that are running. */
  async startTasks(): Promise<AsyncDisposable> {
    const { db, queue, log, nodeId } = this.parts;
    await failBuildsOfNode(db, nodeId);
    await this.#expireUnused();
    const tasks = new AsyncDisposableStack();
    tasks.use(runPeriodically("report on running builds", 2000, log, () => this.#cancelUnwanted()));
    tasks.use(runPeriodically("expire the build cache", 60_000, log, () => this.#expireUnused()));
    tasks.use(queue);
    return tasks;
  }

  async #cancelUnwanted(): Promise<void> {
    const { db, queue } = this.parts;
    const running = queue.buildIds;
    const wanted = new Set(running.length > 0 ? await reportAlive(db, running) : []);
    for (const id of running) {
      if (!wanted.has(id)) queue.cancel(id, new ApiError("conflict", "Its template was deleted"));
    }
  }

  async #expireUnused(): Promise<void> {
    const { db, uploads, settings } = this.parts;
    const unusedSince = new Date(Date.now() - settings.cacheLifeMs);
    await failAbandoned(db);
    await expireReplacedBuilds(db);
    await expireLogs(db);
    await expireCache(db, unusedSince);
    await uploads.expire(unusedSince);
  }
}
