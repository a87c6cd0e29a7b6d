/** An image as a template. Its first use makes a template of the team's, named after it, and builds that. */
import { and, eq } from "drizzle-orm";
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_DISK_BYTES, type Image } from "../../vmm/index.ts";
import { type BuildRow, builds } from "../db/schema/index.ts";
import { ApiError, tryAgain } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { ensureTemplate, findTaggedBuild, type TaggedBuild } from "../templates/catalogue.ts";
import { DEFAULT_TAG } from "../templates/names.ts";
import { baseOfImage } from "./base.ts";
import { type ImageSource, imageSource } from "./image-source.ts";
import type { BuildParts } from "./job.ts";
import { codeOfFailure, findBuild, insertWaitingBuild, markBuilding } from "./records.ts";
import { runBuild } from "./run.ts";
import { DEFAULT_SHAPE } from "./start.ts";

const POLL_MS = 250;
const MANIFEST_TIMEOUT_MS = 120_000;

export interface ImageRequest {
  image: string;
  cpuCount?: number;
  memoryMB?: number;
  diskSizeMB?: number;
}

type Wanted = Pick<BuildRow, "cpuCount" | "memoryMb"> & { teamId: string; name: string; diskBytes?: number };

/** However many ask, here or on other nodes, there is one build. It goes on if they leave, and a retry joins it. */
export async function findOrBuildImage(
  parts: BuildParts,
  awaitedImages: Map<string, Promise<TaggedBuild>>,
  caller: Caller,
  request: ImageRequest,
): Promise<TaggedBuild> {
  const source = imageSource(parts.registries, caller, request.image);
  const { cpuCount = DEFAULT_SHAPE.vcpus, memoryMB: memoryMb = DEFAULT_SHAPE.memoryMiB, diskSizeMB } = request;
  const diskBytes = diskSizeMB === undefined ? undefined : diskSizeMB * 2 ** 20;
  const sizes = [
    cpuCount !== DEFAULT_SHAPE.vcpus && `cpuCount=${cpuCount}`,
    memoryMb !== DEFAULT_SHAPE.memoryMiB && `memoryMB=${memoryMb}`,
    (diskBytes ?? DEFAULT_DISK_BYTES) !== DEFAULT_DISK_BYTES && `diskSizeMB=${diskSizeMB}`,
  ];
  const name = [source.name, ...sizes.filter(Boolean)].join(",");
  const wanted = { teamId: caller.teamId, name, cpuCount, memoryMb, diskBytes };

  const key = `${caller.teamId} ${name}`;
  const built = awaitedImages.has(key) ? undefined : await findUsable(parts, wanted);
  if (built) return built;
  if (!awaitedImages.has(key)) {
    awaitedImages.set(key, buildOrJoin(parts, source, wanted).finally(() => awaitedImages.delete(key)));
  }
  return await awaitedImages.get(key)!;
}

async function findUsable({ db, host }: BuildParts, { teamId, name }: Wanted): Promise<TaggedBuild | undefined> {
  const found = await findTaggedBuild(db, teamId, { team: teamId, name }, [DEFAULT_TAG]);
  return found && !host.machines.whyCannotRestore(found.manifest) ? found : undefined;
}

async function buildOrJoin(parts: BuildParts, source: ImageSource, wanted: Wanted): Promise<TaggedBuild> {
  const { db, queue, nodeId } = parts;
  const { teamId, name, cpuCount: vcpus, memoryMb: memoryMiB, diskBytes } = wanted;
  queue.assertRoomFor(teamId);
  // Before anything is recorded, so that a misspelt name leaves no template behind.
  const deadline = AbortSignal.timeout(MANIFEST_TIMEOUT_MS);
  using image = await source.open(deadline).catch((error) => {
    throw error === deadline.reason
      ? new ApiError("unavailable", `The registry is too slow to describe ${name}`)
      : error;
  });

  const { templateId, buildId, isOurs } = await db.transaction(async (tx) => {
    // This locks the template's row, so nodes take turns here.
    const { id: templateId } = await ensureTemplate(tx, { teamId, name, kind: "template" });
    const [running] = await tx.select().from(builds)
      .where(and(eq(builds.templateId, templateId), eq(builds.status, "building")));
    const existing = running ?? (await findUsable({ ...parts, db: tx }, wanted))?.build;
    if (existing) return { templateId, buildId: existing.id, isOurs: false };
    const buildId = await insertWaitingBuild(tx, templateId, { vcpus, memoryMiB }, { tags: [DEFAULT_TAG] });
    await markBuilding(tx, buildId, nodeId);
    return { templateId, buildId, isOurs: true };
  });

  let record = await findBuild(db, templateId, buildId);
  if (isOurs) {
    const opened = { ...source, open: (): Promise<Image> => Promise.resolve(image) };
    await runBuild(parts, {
      teamId,
      build: record.build,
      // As under Docker, commands run as root unless the image says otherwise.
      base: (job) => baseOfImage(job, opened, { user: "root", diskBytes }),
      steps: [],
      minFreeDiskMb: 0,
      force: false,
    });
  }
  while ((record = await findBuild(db, templateId, buildId)).build.status === "building") await sleep(POLL_MS);

  const failure = record.run?.failure;
  if (failure) throw new ApiError(codeOfFailure(failure), `Cannot use ${name}. ${failure.message}`);
  const built = await findUsable(parts, wanted);
  if (!built) throw tryAgain(`The template of ${name} has just been deleted or replaced`);
  return built;
}
