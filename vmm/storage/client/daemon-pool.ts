import { crc32 } from "node:zlib";
import type { Logger } from "pino";
import type { LayerId, Stack } from "../../layers/layer-id.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import { settleAll } from "../../sys/settle.ts";
import type { DiskTransport, DiskUse, Holding, LayerCheck } from "../protocol.ts";
import type { DaemonClient } from "./daemon-client.ts";
import { dropDeviceCache, flushDevice } from "./device-cache.ts";
import { PageCache } from "./page-cache.ts";
import type { RpcClient } from "./rpc-client.ts";
import type { Storage } from "./storage.ts";

/** A daemon, and the owners that have anything, or their disk, open in it. */
interface Member {
  rpc: RpcClient;
  owners: Set<string>;
  diskOwners: Set<string>;
}

/**
 * Spreads the work over the daemons, each of which serves on one thread. A disk goes to the one that has the fewest.
 * An image goes by its top layer, so that equal stacks meet in one file.
 */
export class DaemonPool implements Storage {
  readonly diskTransport: DiskTransport;
  readonly #pageCache: PageCache;
  #stopping?: Promise<unknown>;

  private constructor(private readonly daemons: DaemonClient[], private readonly members: Member[], log: Logger) {
    this.diskTransport = daemons[0].diskTransport;
    this.#pageCache = new PageCache(log);
  }

  static async adopt(daemons: DaemonClient[], log: Logger): Promise<DaemonPool> {
    const members = await Promise.all(daemons.map(async ({ rpc }) => ({
      rpc,
      owners: new Set((await rpc.call("holdings")).map(({ owner }) => owner)),
      diskOwners: new Set(await rpc.call("diskOwners")),
    })));
    return new DaemonPool(daemons, members, log);
  }

  async openDisk(owner: string, stack: Stack, sizeBytes: number): Promise<string> {
    const member = this.#forDisk(owner);
    member.owners.add(owner);
    member.diskOwners.add(owner);
    const path = await member.rpc.call("openDisk", owner, stack, sizeBytes);
    if (path.startsWith("/dev/ublkb")) await dropDeviceCache(path);
    return path;
  }

  async openImage(owner: string, stack: Stack, sizeBytes: number): Promise<string> {
    const member = this.#forLayer(stack.at(-1));
    member.owners.add(owner);
    const { path, workingSet } = await member.rpc.call("openImage", owner, stack, sizeBytes);
    if (workingSet.length > 0) this.#pageCache.request({ prefetch: path, sizeBytes, extents: workingSet });
    return path;
  }

  async sealDisk(owner: string, id: LayerId): Promise<Stack> {
    return await (await this.#flushed(owner)).call("sealDisk", owner, id);
  }

  async measureDisk(owner: string, baseDepth: number): Promise<DiskUse> {
    return await (await this.#flushed(owner)).call("measureDisk", owner, baseDepth);
  }

  async beginTrim(owner: string, id: string): Promise<void> {
    await (await this.#flushed(owner)).call("beginTrim", owner, id);
  }

  async finishTrim(owner: string, id: string, free: Extent[]): Promise<void> {
    // The journal's record of a deletion must be in the layer before the file's blocks leave it.
    await (await this.#flushed(owner)).call("finishTrim", owner, id, free);
  }

  merge(run: Stack, id: LayerId): Promise<void> {
    return this.#forLayer(id).rpc.call("merge", run, id);
  }

  async substitute(run: Stack, merged: LayerId): Promise<void> {
    await settleAll(this.members.map(({ rpc }) => rpc.call("substitute", run, merged)));
  }

  dataExtents(stack: Stack): Promise<Extent[]> {
    return this.#forLayer(stack.at(-1)).rpc.call("dataExtents", stack);
  }

  checkLayer(id: LayerId): Promise<LayerCheck> {
    return this.#forLayer(id).rpc.call("checkLayer", id);
  }

  async damageIn(layers: Stack): Promise<string | undefined> {
    return (await Promise.all(this.members.map(({ rpc }) => rpc.call("damageIn", layers)))).find(Boolean);
  }

  async release(owner: string): Promise<void> {
    await settleAll(
      this.members.filter(({ owners }) => owners.has(owner)).map(async ({ rpc, owners, diskOwners }) => {
        const gone = await rpc.call("release", owner);
        owners.delete(owner);
        diskOwners.delete(owner);
        if (gone.length > 0) this.#pageCache.request({ drop: gone });
      }),
    );
  }

  async holdings(): Promise<Holding[]> {
    const parts = (await Promise.all(this.members.map(({ rpc }) => rpc.call("holdings")))).flat();
    return [...Map.groupBy(parts, ({ owner }) => owner)].map(([owner, parts]) => ({
      owner,
      layers: [...new Set(parts.flatMap(({ layers }) => layers))],
    }));
  }

  detach(): void {
    this.#pageCache.close();
    for (const { rpc } of this.members) rpc.close();
  }

  async stop(): Promise<void> {
    this.detach();
    await (this.#stopping ??= settleAll(this.daemons.map((daemon) => daemon.stop())));
  }

  /** The disk's daemon, once it has all that waited in the cache of a block device. */
  async #flushed(owner: string): Promise<RpcClient> {
    const { rpc } = this.#forDisk(owner);
    const device = await rpc.call("blockDeviceOf", owner);
    if (device) await flushDevice(device);
    return rpc;
  }

  #forDisk(owner: string): Member {
    return this.members.find(({ diskOwners }) => diskOwners.has(owner))
      ?? this.members.reduce((best, member) => member.diskOwners.size < best.diskOwners.size ? member : best);
  }

  #forLayer(id: LayerId = ""): Member {
    return this.members[crc32(id) % this.members.length];
  }
}
