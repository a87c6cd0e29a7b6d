import { and, eq, inArray, isNull, lte, or, sql } from "drizzle-orm";
import * as vmm from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import { type VolumeRow, volumes } from "../db/schema/index.ts";
import { ApiError, notFound, tryAgain } from "../errors.ts";
import { insertVolume, naming } from "./rows.ts";

/** Where a node takes other nodes' NFS connections: `<path>/<volume>/<access>`. It is no part of the public API. */
export const VOLUME_LINK_PATH = "/cluster/volumes";

/** Another node's listener, and what proves to it that a node is calling. */
export interface NodeLink {
  url: string;
  headers: Record<string, string>;
}

export interface VolumePeers {
  readonly isShared: boolean;
  /** Undefined if that node is down. `linkHeaders` are those of the request that is being passed on, if any. */
  linkTo(nodeId: string, linkHeaders?: Record<string, string>): Promise<NodeLink | undefined>;
}

export interface SharedParts {
  db: Database;
  host: vmm.Host;
  fileServers: vmm.FileServers;
  peers: VolumePeers;
  nodeId: string;
  /** This node's own. */
  localDir: string;
  /** One that all nodes have. */
  sharedDir?: string;
}

/** The files and the file servers of shared volumes. One node serves each, and the others pass its traffic on. */
export class SharedVolumes {
  constructor(private readonly parts: SharedParts) {}

  /** A crash leaves a row that is due for removal, and never a file without one. */
  async create(teamId: string, name: string, sizeMb: number): Promise<VolumeRow> {
    const { db, host, nodeId, sharedDir } = this.parts;
    const [sizeBytes, isOnSharedStorage] = [sizeMb * 2 ** 20, sharedDir !== undefined];
    const values = { teamId, name, mode: "shared", sizeMb, nodeId, isOnSharedStorage } as const;
    const reserve = new vmm.SpaceReserve(host.layers.dir, host.layers.reserveBytes);
    if (!isOnSharedStorage) reserve.assertRoomFor(sizeBytes);
    const row = await insertVolume(db, { ...values, deletedAt: new Date(Date.now() + 3_600_000) });
    try {
      await vmm.createVolumeImage(this.#imageOf(row), sizeBytes, { isSparse: isOnSharedStorage });
      // Others may have taken the same room meanwhile.
      if (!isOnSharedStorage) reserve.assertRoomFor(0);
      await this.parts.fileServers.ensure(row.id, this.#imageOf(row));
      await naming(name, db.update(volumes).set({ deletedAt: null }).where(eq(volumes.id, row.id)).execute());
      return { ...row, deletedAt: null };
    } catch (error) {
      await this.delete(row).catch(() => {});
      throw error;
    }
  }

  /** If another node serves it, that one hears of it within seconds. */
  async delete({ id }: VolumeRow): Promise<void> {
    await this.parts.db.update(volumes).set({ deletedAt: sql`now() - interval '1 second'` }).where(eq(volumes.id, id));
    await this.removeDeleted();
  }

  async removeDeleted(): Promise<void> {
    const { db, fileServers, peers, nodeId } = this.parts;
    const isOurs = peers.isShared ? or(eq(volumes.nodeId, nodeId), volumes.isOnSharedStorage) : undefined;
    const due = await db.select().from(volumes).where(and(lte(volumes.deletedAt, sql`now()`), isOurs));
    for (const row of due) {
      if (peers.isShared && row.nodeId !== nodeId && await peers.linkTo(row.nodeId)) continue;
      await fileServers.end(row.id);
      await vmm.removeVolumeImage(this.#imageOf(row));
      await db.delete(volumes).where(eq(volumes.id, row.id));
    }
  }

  /** Ends the servers that nobody uses, and those of volumes that another node has taken over. */
  async endUnwanted(): Promise<void> {
    const { db, fileServers, peers, nodeId } = this.parts;
    await fileServers.endIdle();
    const { ids } = fileServers;
    if (!peers.isShared || ids.length === 0) return;
    const kept = await db.select({ id: volumes.id }).from(volumes)
      .where(and(inArray(volumes.id, ids), eq(volumes.nodeId, nodeId)));
    for (const id of new Set(ids).difference(new Set(kept.map(({ id }) => id)))) await fileServers.end(id);
  }

  /** For a guest's connection. A server that runs here is found without the database. */
  async locate(
    id: string,
    access: vmm.VolumeAccess,
    linkHeaders?: Record<string, string>,
  ): Promise<vmm.VolumeRoute | undefined> {
    const running = this.parts.fileServers.find(id);
    const row = running ? undefined : await this.#find(id);
    const server = running ?? (row && await this.serverOf(row, linkHeaders));
    if (!server) return undefined;
    if ("root" in server) return { socketPath: server.socketFor(access) };
    return { ...server, url: `${server.url}${VOLUME_LINK_PATH}/${id}/${access}` };
  }

  /** Starts it if it is this node's to serve. */
  async serverOf(row: VolumeRow, linkHeaders?: Record<string, string>): Promise<vmm.FileServer | NodeLink> {
    const { db, fileServers, peers, nodeId } = this.parts;
    if (peers.isShared && row.nodeId !== nodeId) {
      const link = await peers.linkTo(row.nodeId, linkHeaders);
      if (link) return link;
      if (!row.isOnSharedStorage) {
        const message = `The volume ${row.name} is on node ${row.nodeId}, which is down or cut off`;
        throw new ApiError("unavailable", message, { errorCode: "node_unavailable" });
      }
      // The lock on its file holds this node off for as long as that one really has it mounted.
      const unchanged = and(eq(volumes.id, row.id), eq(volumes.nodeId, row.nodeId));
      const taken = await db.update(volumes).set({ nodeId }).where(unchanged).returning();
      if (taken.length === 0) throw tryAgain("The volume is moving between nodes");
    }
    return await fileServers.ensure(row.id, this.#imageOf(row));
  }

  async get(id: string): Promise<VolumeRow> {
    const row = await this.#find(id);
    if (!row) throw notFound("The shared volume", id);
    return row;
  }

  async #find(id: string): Promise<VolumeRow | undefined> {
    const isLive = and(eq(volumes.id, id), eq(volumes.mode, "shared"), isNull(volumes.deletedAt));
    return (await this.parts.db.select().from(volumes).where(isLive))[0];
  }

  #imageOf({ id, name, isOnSharedStorage }: VolumeRow): string {
    const dir = isOnSharedStorage ? this.parts.sharedDir : this.parts.localDir;
    if (dir) return vmm.volumeImagePath(dir, id);
    throw new ApiError("unavailable", `The volume ${name} is on shared storage, and BROOD_VOLUMES_DIR is not set here`);
  }
}
