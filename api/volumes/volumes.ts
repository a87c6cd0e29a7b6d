import { and } from "drizzle-orm";
import type { Logger } from "pino";
import * as vmm from "../../vmm/index.ts";
import { runAllPeriodically } from "../../vmm/sys/periodic.ts";
import type { Builds } from "../builds/builds.ts";
import { type VolumeRow, volumes } from "../db/schema/index.ts";
import { invalid, notFound } from "../errors.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import type { Caller } from "../teams/teams.ts";
import { type DriveParts, DriveVolumes, type PlannedMount } from "./drive-volumes.ts";
import { findVolume, liveOf, nameInUse } from "./rows.ts";
import { type SharedParts, SharedVolumes } from "./shared-volumes.ts";

/** As in AgentENV. */
const DEFAULT_DRIVE_MB = 65_536;

export type VolumeParts = SharedParts & DriveParts & {
  builds: Builds;
  /** Of a shared volume that asks for none. */
  defaultLimitMb: number;
  log: Logger;
};

/** With any of the last four, it asks for a drive. */
export interface VolumeRequest {
  name: string;
  limitMB?: number;
  sizeMB?: number;
  mode?: "exclusive" | "ro";
  image?: string;
  fromVolume?: string;
}

export interface MountRequest {
  /** Or the id. */
  name: string;
  path: string;
  readOnly?: boolean;
}

/** The owner of volumes: their names, and who may mount them. */
export class Volumes {
  readonly shared: SharedVolumes;
  readonly drives: DriveVolumes;

  constructor(private readonly parts: VolumeParts) {
    this.shared = new SharedVolumes(parts);
    this.drives = new DriveVolumes(parts);
  }

  async create(caller: Caller, { name, limitMB, ...drive }: VolumeRequest): Promise<VolumeRow> {
    const { db, host, defaultLimitMb } = this.parts;
    const { teamId } = caller;
    if ((await findVolume(db, teamId, name))?.name === name) throw nameInUse(name);
    if (Object.keys(drive).length === 0) return await this.shared.create(teamId, name, limitMB ?? defaultLimitMb);
    if (limitMB) throw invalid("limitMB is for a shared volume. A drive takes sizeMB.");
    using hold = host.layers.hold();
    const disk = await this.#firstContent(caller, drive, hold);
    return await this.drives.create({ teamId, name, mode: drive.mode ?? "exclusive" }, disk);
  }

  /** Oldest first. E2B's clients take no pages, so without a limit there is one. */
  async list(teamId: string, { limit = 2 ** 31, nextToken }: Partial<PageRequest>): Promise<Page<VolumeRow>> {
    const pager = new Pager({ limit, nextToken, order: "asc" }, volumes.createdAt, volumes.id);
    const rows = await this.parts.db.select().from(volumes).where(and(liveOf(teamId), pager.where))
      .orderBy(...pager.orderBy).limit(pager.limit);
    return pager.page(rows, (row) => [row.createdAt, row.id]);
  }

  async get(teamId: string, reference: string): Promise<VolumeRow> {
    const row = await findVolume(this.parts.db, teamId, reference);
    if (!row) throw notFound("The volume", reference);
    return row;
  }

  async delete(teamId: string, reference: string): Promise<void> {
    const row = await this.get(teamId, reference);
    await (row.mode === "shared" ? this.shared.delete(row) : this.drives.delete(row));
  }

  /** Finds what a create asks to have mounted. The drives' layers are added to `hold`. */
  async plan(
    teamId: string,
    requests: readonly MountRequest[],
    hold: vmm.LayerHold,
  ): Promise<{ mounts: PlannedMount[]; drives: vmm.AttachedDrive[] }> {
    const [mounts, drives]: [PlannedMount[], vmm.AttachedDrive[]] = [[], []];
    for (const { name: reference, path, readOnly: asked = false } of requests) {
      const row = await findVolume(this.parts.db, teamId, reference);
      // Not a 404, which the SDKs would take for a missing template.
      if (!row) throw invalid(`The volume ${JSON.stringify(reference)} was not found`);
      const { id: volumeId, name, mode } = row;
      const readOnly = asked || mode === "ro";
      if (mode === "shared") await this.shared.serverOf(row);
      else if (mode === "exclusive" && readOnly) {
        throw invalid(`${name} is exclusive. Clone it with the mode ro to share it.`);
      } else {
        await this.drives.requireFree(row);
        drives.push({
          ...await this.drives.contentOf(row, hold),
          readOnly,
          isVolume: !readOnly,
          mount: { name, path },
        });
      }
      mounts.push({ volumeId, mode, name, path, readOnly, ...mode === "exclusive" && { contentId: row.snapshotId! } });
    }
    if (mounts.length - drives.length <= vmm.MAX_SHARED_MOUNTS) return { mounts, drives };
    throw invalid(`A sandbox may have ${vmm.MAX_SHARED_MOUNTS} shared volumes at most`);
  }

  startTasks(): AsyncDisposable {
    return runAllPeriodically(this.parts.log, [
      ["remove deleted volumes", 2000, () => this.shared.removeDeleted()],
      ["end unused file servers", 2000, () => this.shared.endUnwanted()],
    ]);
  }

  async #firstContent(
    caller: Caller,
    { sizeMB, image, fromVolume }: Omit<VolumeRequest, "name">,
    hold: vmm.LayerHold,
  ): Promise<vmm.RootDisk> {
    if (!fromVolume) {
      return await this.parts.builds.driveOf(
        caller,
        { image, sizeBytes: (sizeMB ?? DEFAULT_DRIVE_MB) * 2 ** 20 },
        hold,
      );
    }
    if (image) throw invalid("Give either image or fromVolume");
    const source = await this.get(caller.teamId, fromVolume);
    if (source.mode === "shared") throw invalid(`${source.name} is a shared volume, and only a drive can be cloned`);
    if (sizeMB && sizeMB !== source.sizeMb) throw invalid(`A clone has the size of its source, ${source.sizeMb} MiB`);
    await this.drives.requireFree(source);
    return await this.drives.contentOf(source, hold);
  }
}
