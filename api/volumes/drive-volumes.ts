import { and, eq, isNull, lt, ne, notExists, or, type SQL, sql } from "drizzle-orm";
import * as vmm from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import {
  sandboxes,
  type SandboxRow,
  snapshots,
  type VolumeMount,
  type VolumeRow,
  volumes,
} from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import { insertSnapshot } from "../templates/catalogue.ts";
import { insertVolume } from "./rows.ts";

/** A sandbox claims its volumes before it has a row. If it has none after this long, it never will. */
const START_LIMIT = "15 minutes";
const MAX_NAME_LENGTH = 128;

/** `contentId` is the snapshot from which the sandbox is about to get an exclusive volume. */
export type PlannedMount = VolumeMount & { contentId?: string };

/** Disposing of it undoes it, unless it was kept. */
export interface Claim extends AsyncDisposable {
  mounts: VolumeMount[];
  keep(): void;
}

export interface DriveParts {
  db: Database;
  host: vmm.Host;
  peers: { prepareToStart(snapshotId: string): Promise<void> };
  nodeId: string;
}

/** Volumes that are layer stacks. While a sandbox has one, its content is that sandbox's drive. */
export class DriveVolumes {
  constructor(private readonly parts: DriveParts) {}

  /** The layers must be held. */
  async create(
    values: Pick<VolumeRow, "teamId" | "name" | "mode"> & { writerId?: string },
    disk: vmm.RootDisk,
  ): Promise<VolumeRow> {
    const { db, host, nodeId } = this.parts;
    await host.layers.sync(disk.layers);
    return await db.transaction(async (tx) => {
      const snapshotId = await insertSnapshot(tx, nodeId, manifestOf(disk));
      const sizeMb = Math.round(disk.sizeBytes / 2 ** 20);
      return await insertVolume(tx, { ...values, sizeMb, nodeId, snapshotId, claimedAt: new Date() });
    });
  }

  /** Its layers are added to `hold`. */
  async contentOf({ name, snapshotId }: VolumeRow, hold: vmm.LayerHold): Promise<vmm.RootDisk> {
    const { db, peers } = this.parts;
    await peers.prepareToStart(snapshotId!);
    const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, snapshotId!));
    if (!snapshot) throw new ApiError("conflict", `The volume ${name} has just been changed or deleted`);
    const { disk } = vmm.parseManifest(snapshot.manifest);
    hold.add(disk.layers);
    return disk;
  }

  async requireFree(row: VolumeRow): Promise<void> {
    const { db } = this.parts;
    if (row.mode === "exclusive" && await db.$count(volumes, and(eq(volumes.id, row.id), this.#isFree())) === 0) {
      throw inUse(row.name);
    }
  }

  async delete({ id, teamId, name }: VolumeRow): Promise<void> {
    const { db } = this.parts;
    const mountsIt = sql`${sandboxes.volumeMounts} @> ${JSON.stringify([{ volumeId: id }])}::text::jsonb`;
    const users = db.select().from(sandboxes)
      .where(and(eq(sandboxes.teamId, teamId), ne(sandboxes.state, "ended"), mountsIt));
    const deleted = await db.delete(volumes).where(and(eq(volumes.id, id), this.#isFree(), notExists(users)))
      .returning();
    if (deleted.length === 0) throw inUse(name);
  }

  /** Makes a new sandbox the writer of its exclusive volumes, and gives it copies of those that come with the manifest. */
  async claim(
    { id: writerId, teamId }: Pick<SandboxRow, "id" | "teamId">,
    planned: readonly PlannedMount[],
    { drives = [] }: vmm.Manifest,
  ): Promise<Claim> {
    const { db } = this.parts;
    await using undo = new AsyncDisposableStack();
    const mounts: VolumeMount[] = [];
    const ours = (id: string): SQL | undefined => and(eq(volumes.id, id), eq(volumes.writerId, writerId));
    for (const { contentId, ...mount } of planned) {
      mounts.push(mount);
      if (mount.mode !== "exclusive") continue;
      const isAsRead = and(eq(volumes.id, mount.volumeId), eq(volumes.snapshotId, contentId!), this.#isFree());
      const claimed = await db.update(volumes).set({ writerId, claimedAt: sql`now()` }).where(isAsRead).returning();
      if (claimed.length === 0) throw inUse(mount.name);
      undo.defer(async () => void await db.update(volumes).set({ writerId: null }).where(ours(mount.volumeId)));
    }
    for (const { mount, isVolume, ...disk } of drives) {
      if (!isVolume || !mount || planned.some(({ path }) => path === mount.path)) continue;
      const name = `${mount.name.slice(0, MAX_NAME_LENGTH - writerId.length - 1)}-${writerId}`;
      const { id: volumeId, mode } = await this.create({ teamId, name, mode: "exclusive", writerId }, disk);
      undo.defer(async () => void await db.delete(volumes).where(ours(volumeId)));
      mounts.push({ volumeId, mode, name, path: mount.path, readOnly: false });
    }
    const held = undo.move();
    return { mounts, keep: () => void held.move(), [Symbol.asyncDispose]: () => held.disposeAsync() };
  }

  /** Makes a sandbox's drives the content of its exclusive volumes. `nodeId` has their layers, on stable storage. */
  async save(
    { id: writerId, volumeMounts }: SandboxRow,
    drives: readonly vmm.AttachedDrive[],
    nodeId: string,
  ): Promise<void> {
    await this.parts.db.transaction(async (tx) => {
      for (const { volumeId, mode, path } of volumeMounts) {
        const drive = drives.find(({ mount }) => mount?.path === path);
        if (mode !== "exclusive" || !drive) continue;
        await tx.update(volumes).set({ snapshotId: await insertSnapshot(tx, nodeId, manifestOf(drive)) })
          .where(and(eq(volumes.id, volumeId), eq(volumes.writerId, writerId)));
      }
    });
  }

  /** A writer lets go by ending, so no crash can leave a volume taken for good. */
  #isFree(): SQL | undefined {
    const state = sql`(select ${sandboxes.state} from ${sandboxes} where ${sandboxes.id} = ${volumes}.writer_id)`;
    const neverStarted = and(isNull(state), lt(volumes.claimedAt, sql`now() - ${START_LIMIT}::interval`));
    return or(isNull(volumes.writerId), eq(state, "ended"), neverStarted);
  }
}

function manifestOf({ layers, sizeBytes, baseDepth }: vmm.RootDisk): vmm.Manifest {
  const image = vmm.imageManifest({ vcpus: 0, memoryMiB: 0 }, { layers, sizeBytes }, { user: "root", env: {} });
  return { ...image, disk: { ...image.disk, baseDepth } };
}

function inUse(name: string): ApiError {
  return new ApiError("conflict", `The volume ${name} is mounted in a sandbox. It is free once that has ended.`);
}
