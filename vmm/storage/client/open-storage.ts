import { resolve } from "node:path";
import type { Logger } from "pino";
import { exists, remove } from "../../sys/files-sync.ts";
import { namesIn } from "../../sys/files.ts";
import { parseWritableName, runFilesOf } from "../layout.ts";
import type { DaemonSettings } from "../protocol.ts";
import { DaemonClient } from "./daemon-client.ts";
import { DaemonPool } from "./daemon-pool.ts";
import type { Storage } from "./storage.ts";

const MAX_DAEMONS = 8;
const CORES_PER_DAEMON = 4;

export interface StorageOptions extends Omit<DaemonSettings, "number"> {
  /** By default this follows the host's cores. */
  daemons?: number;
  log: Logger;
}

/** Starts the storage daemons, or adopts those that are running. */
export async function openStorage(
  { log, daemons = daemonsForThisHost(), ...options }: StorageOptions,
): Promise<Storage> {
  const [layersDir, writableDir, runDir] = [options.layersDir, options.writableDir, options.runDir].map((dir) =>
    resolve(dir)
  );
  // An earlier server may have had more, and they may have guests.
  let count = MAX_DAEMONS;
  while (count > daemons && !exists(runFilesOf(runDir, count - 1).dir)) count--;
  for (const name of await namesIn(writableDir)) {
    if (parseWritableName(name).daemonNumber >= count) remove(`${writableDir}/${name}`);
  }
  for (let number = count; number < MAX_DAEMONS; number++) remove(`${options.sources.cacheDir}/${number}`);

  const opening = Array.from({ length: count }, (_, number) => {
    const sources = { ...options.sources, cacheDir: resolve(options.sources.cacheDir), cacheShare: { number, count } };
    return DaemonClient.open({ ...options, number, layersDir, writableDir, runDir, sources }, log);
  });
  try {
    return await DaemonPool.adopt(await Promise.all(opening), log);
  } catch (error) {
    await Promise.allSettled(opening.map(async (daemon) => (await daemon).rpc.close()));
    throw error;
  }
}

function daemonsForThisHost(): number {
  const cores = navigator.hardwareConcurrency;
  return Math.min(cores, MAX_DAEMONS, Math.max(2, Math.floor(cores / CORES_PER_DAEMON)));
}
