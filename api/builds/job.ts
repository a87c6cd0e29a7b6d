import type { Workspace } from "../../vmm/images/workspace.ts";
import { SpaceReserve } from "../../vmm/layers/disk-space.ts";
import type { LayerHold } from "../../vmm/snapshots/layer-store.ts";
import type { Services } from "../services.ts";
import type { BuildCache } from "./cache.ts";
import type { BuildLog } from "./log.ts";

/** Work on one template, for one team. */
export interface Job {
  services: Services;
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
  { services: { host, builder }, hold, signal }: Omit<Job, "teamId" | "templateId">,
  report: (message: string) => void,
): Promise<Workspace & AsyncDisposable> {
  const scratchDir = await Deno.makeTempDir({ dir: builder.scratchDir });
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
