import type { Logger } from "pino";
import { type Host, type LayerHold, type RegistryPolicy, SpaceReserve, type Workspace } from "../../vmm/index.ts";
import type { KeyedLock } from "../../vmm/sys/keyed-lock.ts";
import type { Database } from "../db/database.ts";
import type { Templates } from "../templates/templates.ts";
import type { BuildCache } from "./cache.ts";
import type { BuildLog } from "./log.ts";
import type { BuildQueue } from "./queue.ts";
import type { UploadStore } from "./uploads.ts";

/** What builds and pushes work with. */
export interface BuildParts {
  db: Database;
  host: Host;
  templates: Templates;
  queue: BuildQueue;
  uploads: UploadStore;
  /** So that an image's layers, which several builds may need at once, are converted once. */
  conversions: KeyedLock;
  registries: RegistryPolicy;
  /** Who runs the commands of a template that is built on an image without a USER. */
  imageUser: "user" | "root";
  /** On the filesystem of the layers. */
  scratchDir: string;
  nodeId: string;
  log: Logger;
}

/** Work on one template, for one team. */
export interface Job {
  parts: BuildParts;
  teamId: string;
  templateId: string;
  /** Keeps all the layers that the job reads or makes, until it ends. */
  hold: LayerHold;
  signal: AbortSignal;
}

export interface BuildJob extends Job {
  log: BuildLog;
  cache: BuildCache;
}

export async function openWorkspace(
  { parts: { host, scratchDir: dir }, hold, signal }: Omit<Job, "teamId" | "templateId">,
  report: (message: string) => void,
): Promise<Workspace & AsyncDisposable> {
  const scratchDir = await Deno.makeTempDir({ dir });
  const reserve = new SpaceReserve(scratchDir, host.layers.reserveBytes);
  return {
    storage: host.storage,
    layersDir: host.layers.dir,
    scratchDir,
    hold: (id) => hold.add([id]),
    assertRoomFor: (bytes) => reserve.assertRoomFor(bytes),
    report,
    signal,
    [Symbol.asyncDispose]: () => Deno.remove(scratchDir, { recursive: true }),
  };
}
