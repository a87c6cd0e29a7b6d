/** Forks and snapshots. Each leaves the source's id, token and deadline as they are. */
import { type Capture, layersOf, type Manifest, parseManifest } from "../../vmm/index.ts";
import { branchTrace, endPhase } from "../../vmm/sys/trace.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import type { TaggedSnapshot } from "../templates/catalogue.ts";
import type { TemplateRef } from "../templates/names.ts";
import type { Context, Live } from "./context.ts";
import { checkMetadata, checkVariables } from "./request.ts";

/** A paused sandbox is already captured. */
export async function captureOf({ rows, host }: Context, { row, machine }: Live, memory: boolean): Promise<Capture> {
  if (machine) return machine.capture({ memory, tenant: row.teamId });
  const saved = parseManifest((await rows.snapshotOf(row)).manifest);
  const hold = host.layers.hold(layersOf(saved));
  const manifest = memory ? saved : { ...saved, memory: undefined };
  return { manifest, sync: () => Promise.resolve(), [Symbol.dispose]: () => hold[Symbol.dispose]() };
}

/** What a child adds to its parent's. */
export interface Labels {
  metadata?: Record<string, string>;
  envVars?: Record<string, string>;
}

export interface ForkRequest extends Labels {
  count?: number;
  children?: Labels[];
  timeout: number;
}

/** One for each child. */
export function labelsOf(parent: SandboxRow, { count, children, metadata, envVars }: ForkRequest): Required<Labels>[] {
  if (count && children && count !== children.length) {
    throw invalid(`count is ${count}, but children has ${children.length}`);
  }
  return Array.from({ length: count ?? children?.length ?? 1 }, (_, at) => {
    const own = children?.[at];
    const labels = {
      metadata: { ...parent.metadata, ...metadata, ...own?.metadata },
      envVars: { ...envVars, ...own?.envVars },
    };
    checkMetadata(labels.metadata);
    checkVariables(labels.envVars);
    return labels;
  });
}

/** Starts all the children at once. Each succeeds or fails by itself. */
export function launchChildren(
  { peers }: Context,
  parent: SandboxRow,
  manifest: Manifest,
  children: Required<Labels>[],
  timeoutSeconds: number,
): Promise<PromiseSettledResult<SandboxRow>[]> {
  const { id: parentId, teamId, templateId, alias, buildId, snapshotId, network } = parent;
  const { onTimeout, autoResume, idleTimeoutSeconds, retentionSeconds } = parent;
  const plan = {
    ...{ teamId, templateId, alias, buildId, snapshotId, network },
    ...{ onTimeout, autoResume, idleTimeoutSeconds, retentionSeconds },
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
  const launchChild = peers.childLauncher(manifest);
  return Promise.allSettled(children.map(({ metadata, envVars }) => {
    const defaults = { ...manifest.defaults, env: { ...manifest.defaults.env, ...envVars } };
    return branchTrace(() => launchChild({ ...plan, metadata }, { ...manifest, defaults }));
  }));
}

export async function takeSnapshot(
  context: Context,
  live: Live,
  { ref, memory }: { ref?: TemplateRef; memory: boolean },
): Promise<TaggedSnapshot> {
  using capture = await captureOf(context, live, memory);
  await capture.sync();
  endPhase("sync");
  const manifest = { ...capture.manifest, extensionParams: live.row.extensionParams ?? undefined };
  return await context.rows.commitSnapshot(live.row, ref, manifest);
}
