import { isDeepStrictEqual } from "node:util";
import { type AttachedDrive, parseManifest, withVariables } from "../../vmm/index.ts";
import { invalid, notFound } from "../errors.ts";
import { sizesOf } from "../templates/catalogue.ts";
import type { Templates } from "../templates/templates.ts";
import type { Context, Live } from "./context.ts";
import type { Families } from "./families.ts";
import { type Run, runFrom, savedStateOf } from "./resume.ts";
import { ifStillRecorded } from "./statements.ts";

/** A running sandbox goes on from the snapshot. A paused one stays paused, and will resume from it. */
export async function rollBackSandbox(
  context: Context,
  { templates, families }: { templates: Templates; families: Families },
  live: Live,
  name: string,
): Promise<void> {
  const { row, machine } = live;
  const found = await templates.findTagged(row.teamId, name);
  if (!found) throw notFound("The snapshot", name);
  const { snapshotId, build: { sourceSandboxId, createdAt, envdVersion } } = found;
  const isBorrowed = sourceSandboxId !== row.id;
  if (isBorrowed && !(await families.lineOf(row)).includes(sourceSandboxId!)) {
    throw invalid(`${JSON.stringify(name)} is not one of this sandbox's own snapshots, nor an ancestor's`);
  }
  await context.peers.prepareToStart(snapshotId);
  let manifest = parseManifest(found.manifest);
  if (isBorrowed) {
    const { defaults, drives } = machine
      ? { defaults: machine.identity, drives: machine.drives }
      : await savedStateOf(context, row);
    if (!isDeepStrictEqual(pathsOf(drives), pathsOf(manifest.drives))) {
      throw invalid(`${JSON.stringify(name)} has other drives than this sandbox`);
    }
    const hasShared = manifest.hasSharedMounts || row.volumeMounts.some(({ mode }) => mode === "shared");
    if (!machine && hasShared) {
      throw invalid("A sandbox with shared volumes must be awake to take an ancestor's snapshot");
    }
    // They are what tells the children of a fork apart.
    manifest = withVariables(manifest, defaults.env);
  }

  const event = { type: "rolled_back", message: `Rolled back to ${name}`, data: { snapshot_id: name } } as const;
  const commit: Run["commit"] = (rows, changes, event) => {
    const all = { savedAt: createdAt, revertedAt: null, envdVersion, ...sizesOf(manifest), ...changes };
    if (isBorrowed) return rows.commitCopy(row, manifest, snapshotId, all, event);
    return rows.commit(row, { ...all, snapshotId: machine ? ifStillRecorded(snapshotId) : snapshotId }, event);
  };
  if (!machine) return void await commit(context.rows, { pauseMode: manifest.memory ? "full" : "filesystem" }, event);
  // The sandbox must never run twice over.
  await machine.freeze();
  try {
    await runFrom(context, live, { manifest, isBorrowed, event, commit });
  } catch (error) {
    if (!machine.gone.aborted) await machine.thaw();
    throw error;
  }
}

function pathsOf(drives: readonly AttachedDrive[] = []): (string | undefined)[] {
  return drives.map(({ mount }) => mount?.path);
}
