import { and, eq } from "drizzle-orm";
import { createHash } from "node:crypto";
import type { Schemas } from "../../openapi/client.ts";
import { type Manifest, parseManifest } from "../../vmm/snapshots/manifest.ts";
import { randomId, randomSecret } from "../../vmm/sys/random-id.ts";
import { endPhase } from "../../vmm/sys/trace.ts";
import { isUniqueViolation } from "../db/database.ts";
import { sandboxes, type SandboxRow } from "../db/schema/index.ts";
import { ApiError, refuseUnsupported } from "../errors.ts";
import type { Services } from "../services.ts";
import { sizesOf, type TaggedBuild } from "../templates/catalogue.ts";
import { egressOf, parseNetwork } from "./network.ts";
import { moveIn, reconcile } from "./reconcile.ts";
import { commit, ifStillRecorded, secondsFromNow, withEvent } from "./rows.ts";
import { identityOf } from "./transition.ts";

export const MAX_METADATA_BYTES = 64 * 1024;
export const MAX_VARIABLES_BYTES = 256 * 1024;

export interface CreateRequest {
  teamId: string;
  body: Omit<Schemas["NewSandboxV2"], "templateID"> & { timeout: number };
  /** Whether envd asks for a token. */
  secure: boolean;
  idempotencyKey?: string;
  /** Finds what to start. It is not called for a request that is refused or repeated. */
  source(): Promise<TaggedBuild>;
}

/** What is decided about a sandbox before it has a VM. */
export type Plan =
  & Pick<SandboxRow, "teamId" | "templateId" | "alias" | "snapshotId" | "metadata" | "network">
  & Pick<SandboxRow, "onTimeout" | "autoResume" | "timeoutSeconds">
  & { secure: boolean; parentId?: string; idempotencyKey?: string; requestHash?: string };

export function createSandbox(services: Services, request: CreateRequest): Promise<SandboxRow> {
  const { teamId, body, secure, idempotencyKey } = request;
  const requestHash = idempotencyKey && createHash("sha256").update(canonicalJson({ body, secure })).digest("hex");

  async function create(): Promise<SandboxRow> {
    const settings = parseSettings(body);
    const { template, snapshotId, manifest: stored } = await request.source();
    await services.cluster?.prepareToStart(snapshotId);
    const manifest = parseManifest(stored);
    endPhase("lookup");
    const env = { ...manifest.defaults.env, ...body.envVars };
    const plan = { ...settings, teamId, templateId: template.id, alias: template.name, snapshotId, secure };
    const row = await launch(
      services,
      { ...plan, idempotencyKey, requestHash },
      { ...manifest, defaults: { ...manifest.defaults, env } },
    );
    services.host.cache.use(manifest);
    return row;
  }

  async function replay(key: string): Promise<SandboxRow | undefined> {
    const [row] = await services.db.select().from(sandboxes).where(
      and(eq(sandboxes.teamId, teamId), eq(sandboxes.idempotencyKey, key)),
    );
    if (!row) return undefined;
    if (row.requestHash === requestHash) return await wasLost(services, row) ? undefined : row;
    throw new ApiError(409, "This Idempotency-Key was used for a different request", {
      errorCode: "idempotency_request_mismatch",
    });
  }

  if (!idempotencyKey) return create();
  return services.host.locks.run(
    `create ${teamId} ${idempotencyKey}`,
    async () =>
      await replay(idempotencyKey) ?? await create().catch(async (error) => {
        // Another node had the same request at the same time.
        const winner = isUniqueViolation(error) && await replay(idempotencyKey);
        if (!winner) throw error;
        return winner;
      }),
  );
}

/** A create whose commit was in doubt gave up its VM. Its row must not answer the retry, so this frees the key. */
async function wasLost(services: Services, { id }: SandboxRow): Promise<boolean> {
  const row = await services.host.locks.run(id, () => reconcile(services, id));
  if (row?.endReason !== "host_fault") return !row;
  await commit(services, row, { idempotencyKey: null });
  return true;
}

/** Starts a VM, and only then records it: a crash in between leaves an orphan, which the next server sweeps. */
export function launch(services: Services, { secure, ...plan }: Plan, manifest: Manifest): Promise<SandboxRow> {
  const { db, host, nodeId } = services;
  const own = {
    id: randomId(),
    accessToken: secure ? randomSecret() : null,
    trafficAccessToken: plan.network.allowPublicTraffic === false ? randomSecret() : null,
  };
  return host.locks.run(own.id, async () => {
    const identity = identityOf({ ...own, ...plan }, manifest.defaults);
    await using undo = new AsyncDisposableStack();
    const machine = undo.use(
      await host.start({ manifest, identity, egress: egressOf(plan.network), tenant: plan.teamId }),
    );
    const [row] = await db.insert(sandboxes).values({
      ...plan,
      ...own,
      ...sizesOf(manifest),
      nodeId,
      state: "running",
      machineId: machine.id,
      snapshotId: ifStillRecorded(plan.snapshotId),
      startedAt: new Date(),
      endAt: secondsFromNow(plan.timeoutSeconds),
      events: withEvent(
        [],
        plan.parentId ? `Forked from ${plan.parentId}` : `Created from ${plan.alias ?? plan.templateId}`,
      ),
    }).returning().prepare("launch").execute();
    endPhase("commit");
    undo.move();
    moveIn(services, row, machine);
    return row;
  });
}

function parseSettings(
  body: CreateRequest["body"],
): Pick<Plan, "metadata" | "network" | "onTimeout" | "autoResume" | "timeoutSeconds"> {
  const { metadata = {}, envVars = {}, autoPause, autoPauseMemory } = body;
  refuseUnsupported({ volumeMounts: body.volumeMounts, iam: body.iam });
  checkSize("metadata", metadata, MAX_METADATA_BYTES);
  checkSize("envVars", envVars, MAX_VARIABLES_BYTES);

  const onTimeout = !autoPause ? "kill" : autoPauseMemory === false ? "pause-disk" : "pause";
  const autoResume = body.autoResume?.enabled ?? false;
  if (autoResume && onTimeout === "pause-disk") {
    throw new ApiError(400, "autoResume needs the sandbox's memory, so autoPauseMemory cannot be false");
  }
  const network = parseNetwork(body.network, body.allow_internet_access);
  return { metadata, network, onTimeout, autoResume, timeoutSeconds: body.timeout };
}

function checkSize(field: string, value: unknown, maxBytes: number): void {
  if (new TextEncoder().encode(JSON.stringify(value)).length <= maxBytes) return;
  throw new ApiError(400, `${field} is larger than the limit of ${maxBytes / 1024} KiB, as JSON`);
}

function canonicalJson(value: unknown): string {
  return JSON.stringify(
    value,
    (_, item) => item?.constructor === Object ? Object.entries(item).sort(([a], [b]) => a < b ? -1 : 1) : item,
  );
}
