/** Forks and snapshots. Each leaves the source's id, token and deadline as they are. */
import { type Capture, layersOf, type Manifest, parseManifest } from "../../vmm/index.ts";
import { branchTrace, endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { TaggedSnapshot } from "../templates/catalogue.ts";
import type { TemplateRef } from "../templates/names.ts";
import type { Templates } from "../templates/templates.ts";
import type { Context, Live } from "./context.ts";

/** A paused sandbox is already captured. */
export async function captureOf({ rows, host }: Context, { row, machine }: Live, memory: boolean): Promise<Capture> {
  if (machine) return machine.capture({ memory, tenant: row.teamId });
  const saved = parseManifest((await rows.snapshotOf(row)).manifest);
  const hold = host.layers.hold(layersOf(saved));
  const manifest = memory ? saved : { ...saved, memory: undefined };
  return { manifest, sync: () => Promise.resolve(), [Symbol.dispose]: () => hold[Symbol.dispose]() };
}

/** Starts all the children at once. Each succeeds or fails by itself. */
export function launchChildren(
  { peers }: Context,
  parent: SandboxRow,
  manifest: Manifest,
  { count, timeoutSeconds }: { count: number; timeoutSeconds: number },
): Promise<PromiseSettledResult<SandboxRow>[]> {
  const { id: parentId, teamId, templateId, alias, snapshotId, metadata, network, onTimeout, autoResume } = parent;
  const inherited = { teamId, templateId, alias, snapshotId, metadata, network, onTimeout, autoResume };
  const plan = {
    ...inherited,
    parentId,
    timeoutSeconds,
    envdVersion: parent.envdVersion,
    secure: parent.accessToken !== null,
    // Of an exclusive volume, each child gets a copy as it starts.
    ...parent.volumeMounts.length > 0 && {
      volumeMounts: parent.volumeMounts.filter(({ mode }) => mode !== "exclusive"),
      start: { hasSameVolumes: true },
    },
    extensionParams: parent.extensionParams ?? undefined,
  };
  const launchChild = peers.childLauncher(plan, manifest);
  return Promise.allSettled(Array.from({ length: count }, () => branchTrace(launchChild)));
}

export async function takeSnapshot(
  context: Context,
  templates: Templates,
  live: Live,
  { ref, memory }: { ref?: TemplateRef; memory: boolean },
): Promise<TaggedSnapshot> {
  using capture = await captureOf(context, live, memory);
  await capture.sync();
  endPhase("sync");
  const manifest = { ...capture.manifest, extensionParams: live.row.extensionParams ?? undefined };
  const taken = await templates.addSnapshot(live.row, ref, manifest);
  const message = `Snapshot ${taken.template.name ?? taken.template.id}:${taken.tag} taken`;
  // The snapshot stands even if its line in the log is lost.
  await context.rows.commit(live.row, {}, { type: "snapshot_taken", message }).catch(() => {});
  return taken;
}
