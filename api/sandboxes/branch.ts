/** Forks, snapshots and rollback. Each leaves the source's id, token and deadline as they are. */
import type { Capture } from "../../vmm/machines/machine.ts";
import { layersOf, parseManifest } from "../../vmm/snapshots/manifest.ts";
import { branchTrace, endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow, TemplateRow } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import type { Services } from "../services.ts";
import { ensureTemplate, findTaggedBuild, insertSnapshot, publishBuild } from "../templates/catalogue.ts";
import { DEFAULT_TAG, parseNewRef, parseRef } from "../templates/names.ts";
import { launch } from "./create.ts";
import { runFrom } from "./pause.ts";
import { commit, ifStillRecorded, manifestOf } from "./rows.ts";
import { type Live, type SandboxKey, transition } from "./transition.ts";

/** One capture, then all the children at once. Each succeeds or fails by itself. */
export async function fork(
  services: Services,
  key: SandboxKey,
  count: number,
  timeoutSeconds: number,
): Promise<PromiseSettledResult<SandboxRow>[]> {
  const [parent, captured] = await transition(
    services,
    key,
    async (live) => [live.row, await captureOf(services, live, true)] as const,
  );
  using capture = captured;
  const { id: parentId, teamId, templateId, alias, snapshotId, metadata, network, onTimeout, autoResume } = parent;
  const inherited = { teamId, templateId, alias, snapshotId, metadata, network, onTimeout, autoResume };
  const plan = { ...inherited, parentId, timeoutSeconds, secure: parent.accessToken !== null };
  const launchChild = services.cluster?.childLauncher(plan, capture.manifest)
    ?? (() => launch(services, plan, capture.manifest));
  return await Promise.allSettled(Array.from({ length: count }, () => branchTrace(launchChild)));
}

export function takeSnapshot(
  services: Services,
  key: SandboxKey,
  { name, memory }: { name?: string; memory: boolean },
): Promise<{ template: TemplateRow; tag: string }> {
  const ref = name === undefined ? undefined : parseNewRef(name, key.teamId);
  const tag = ref?.tag ?? DEFAULT_TAG;
  return transition(services, key, async (live) => {
    using capture = await captureOf(services, live, memory);
    await capture.sync();
    endPhase("sync");
    return await services.db.transaction(async (tx) => {
      const template = await ensureTemplate(tx, { teamId: key.teamId, name: ref?.name ?? null, kind: "snapshot" });
      if (template.kind !== "snapshot") {
        throw new ApiError(409, `A template is already named ${JSON.stringify(template.name)}`);
      }
      const snapshotId = await insertSnapshot(tx, live.row.nodeId, capture.manifest);
      await publishBuild(tx, { templateId: template.id, snapshotId, sourceSandboxId: key.id }, capture.manifest, [tag]);
      await commit({ ...services, db: tx }, live.row, {}, `Snapshot ${template.name ?? template.id}:${tag} taken`);
      return { template, tag };
    });
  });
}

/** A running sandbox goes on from the snapshot. A paused one stays paused, and will resume from it. */
export function rollBack(services: Services, key: SandboxKey, snapshotName: string): Promise<void> {
  return transition(services, key, async ({ row, machine }) => {
    const ref = parseRef(snapshotName);
    const found = await findTaggedBuild(services.db, key.teamId, ref, [ref.tag ?? DEFAULT_TAG]);
    if (!found) throw notFound("The snapshot", snapshotName);
    if (found.build.sourceSandboxId !== row.id) {
      throw new ApiError(400, `${JSON.stringify(snapshotName)} is not one of this sandbox's own snapshots`);
    }
    await services.cluster?.prepareToStart(found.snapshotId);
    const manifest = parseManifest(found.manifest);
    const event = `Rolled back to ${snapshotName}`;
    if (!machine) {
      await commit(
        services,
        row,
        { snapshotId: found.snapshotId, pauseMode: manifest.memory ? "full" : "filesystem" },
        event,
      );
      return;
    }
    // The sandbox must never run twice over.
    await machine.freeze();
    try {
      await runFrom(
        services,
        { row, machine },
        manifest,
        () => ({ snapshotId: ifStillRecorded(found.snapshotId) }),
        event,
      );
    } catch (error) {
      if (!machine.gone.aborted) await machine.thaw();
      throw error;
    }
  });
}

/** A paused sandbox is already captured. */
async function captureOf({ db, host }: Services, { row, machine }: Live, memory: boolean): Promise<Capture> {
  if (machine) return machine.capture({ memory });
  const saved = await manifestOf(db, row);
  const hold = host.layers.hold(layersOf(saved));
  const manifest = memory ? saved : { ...saved, memory: undefined };
  return { manifest, sync: () => Promise.resolve(), [Symbol.dispose]: () => hold[Symbol.dispose]() };
}
