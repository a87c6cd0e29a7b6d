import { resolve } from "node:path";
import type { Logger } from "pino";
import { VmmError } from "../../sys/errors.ts";
import { exists, remove } from "../../sys/files-sync.ts";
import type { DaemonSettings, OpenedImage } from "../protocol.ts";
import { dropDeviceCache, flushDevice } from "./device-cache.ts";
import { Launcher } from "./launcher.ts";
import { MappedImage } from "./mapped-image.ts";
import { RpcClient } from "./rpc-client.ts";
import type { Storage } from "./storage.ts";

export interface StorageOptions extends DaemonSettings {
  log: Logger;
}

/** Starts the storage daemon, or adopts the one that is running. One with other code or settings is restarted. */
export async function openStorage({ log, ...options }: StorageOptions): Promise<Storage> {
  const launcher = new Launcher({
    ...options,
    layersDir: resolve(options.layersDir),
    writableDir: resolve(options.writableDir),
    runDir: resolve(options.runDir),
    sources: { ...options.sources, cacheDir: resolve(options.sources.cacheDir) },
  }, log);
  const connection = await launcher.connect();
  const { pid: daemonPid, diskTransport, whyNotUblk } = connection.hello;
  log.info({ daemonPid, diskTransport, whyNotUblk }, "The storage daemon is ready");
  const daemon = new RpcClient(connection, launcher, log);
  let stopping: Promise<void> | undefined;

  return {
    diskTransport,
    async openDisk(owner, stack, sizeBytes) {
      const path = await daemon.call("openDisk", owner, stack, sizeBytes);
      if (!path.startsWith(launcher.files.mountPoint)) await dropDeviceCache(path);
      return path;
    },
    async openImage(owner, stack, sizeBytes) {
      const image = await daemon.call("openImage", owner, stack, sizeBytes);
      if (image.workingSet.length > 0) prefetch(image, sizeBytes).catch((err) => log.warn({ err }, "Cannot prefetch"));
      return image.path;
    },
    async sealDisk(owner, id) {
      const device = await daemon.call("blockDeviceOf", owner);
      if (device) await flushDevice(device);
      return await daemon.call("sealDisk", owner, id);
    },
    merge: (run, id) => daemon.call("merge", run, id),
    substitute: (run, merged) => daemon.call("substitute", run, merged),
    dataExtents: (stack) => daemon.call("dataExtents", stack),
    async release(owner) {
      // The kernel keeps a file's pages until a look-up finds it gone. Freeing them takes a while, so nobody waits.
      for (const path of await daemon.call("release", owner)) Deno.lstat(path).catch(() => {});
    },
    checkLayer: (id) => daemon.call("checkLayer", id),
    damageIn: (layers) => daemon.call("damageIn", layers),
    holdings: () => daemon.call("holdings"),
    detach: () => daemon.close(),
    stop() {
      daemon.close();
      return stopping ??= stopDaemon(launcher);
    },
  };
}

async function prefetch({ path, workingSet }: OpenedImage, sizeBytes: number): Promise<void> {
  await using image = await MappedImage.open(path, sizeBytes);
  await image?.prefetch(workingSet);
}

async function stopDaemon(launcher: Launcher): Promise<void> {
  // A daemon that is killed while it stops is followed by another.
  do {
    const { channel, messages } = await launcher.connect();
    channel.send({ id: 0, method: "stop", args: [] });
    for await (const message of messages) {
      if (!("failure" in message)) continue;
      channel.close();
      throw new VmmError("unavailable", `The storage daemon cannot stop: ${message.failure?.message}`);
    }
    channel.close();
  } while (exists(launcher.files.mountedMarker));
  using supervisorLock = await Deno.open(launcher.files.supervisorLock);
  await supervisorLock.lock(true);
  remove(launcher.files.dir);
}
