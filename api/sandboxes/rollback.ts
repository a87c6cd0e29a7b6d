import { parseManifest } from "../../vmm/index.ts";
import { invalid, notFound } from "../errors.ts";
import type { Templates } from "../templates/templates.ts";
import type { Context, Live } from "./context.ts";
import { runFrom } from "./resume.ts";
import { ifStillRecorded } from "./rows.ts";

/** A running sandbox goes on from the snapshot. A paused one stays paused, and will resume from it. */
export async function rollBackSandbox(context: Context, templates: Templates, live: Live, name: string): Promise<void> {
  const { row, machine } = live;
  const found = await templates.findTagged(row.teamId, name);
  if (!found) throw notFound("The snapshot", name);
  if (found.build.sourceSandboxId !== row.id) {
    throw invalid(`${JSON.stringify(name)} is not one of this sandbox's own snapshots`);
  }
  const { snapshotId } = found;
  await context.peers.prepareToStart(snapshotId);
  const manifest = parseManifest(found.manifest);
  const event = { type: "rolled_back", message: `Rolled back to ${name}` } as const;
  const own = { savedAt: found.build.createdAt, revertedAt: null, envdVersion: found.build.envdVersion };
  if (!machine) {
    await context.rows.commit(row, { ...own, snapshotId, pauseMode: manifest.memory ? "full" : "filesystem" }, event);
    return;
  }
  // The sandbox must never run twice over.
  await machine.freeze();
  try {
    await runFrom(context, live, manifest, () => ({ ...own, snapshotId: ifStillRecorded(snapshotId) }), event);
  } catch (error) {
    if (!machine.gone.aborted) await machine.thaw();
    throw error;
  }
}
