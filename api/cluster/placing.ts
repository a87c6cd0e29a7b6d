import { and, eq, sql } from "drizzle-orm";
import { z } from "zod";
import { DEFAULT_SHAPE } from "../builds/start.ts";
import { type BuildRow, buildRuns, builds, snapshots } from "../db/schema/index.ts";
import { BUILT_IN_TEAM } from "../templates/names.ts";
import { findVolume } from "../volumes/rows.ts";
import type { Call, Wanted } from "./cluster.ts";
import { Undelivered } from "./link.ts";
import type { ThisNode } from "./node.ts";
import { noNodeAvailable } from "./ownership.ts";
import { book, type Demand, demandOf, rankNodes, takesSandboxes } from "./placement.ts";

const size = z.int().positive().optional().catch(undefined);
const sizes = z.object({ cpuCount: size, memoryMB: size }).catch({});
const mounts = z.object({ volumeMounts: z.array(z.object({ name: z.string().regex(/^[\w-]+$/) })).max(32) })
  .catch({ volumeMounts: [] });
const MAX_ATTEMPTS = 3;

/** Sends a call that starts a VM to the best node. Gives undefined if that is this one. */
export async function place(node: ThisNode, call: Call, wanted: Wanted): Promise<Response | undefined> {
  const { nodeId, link, membership } = node;
  membership.requireLease();
  const demand = await demandOfCall(node, call, wanted);
  const { self, peers } = membership;
  const ranked = rankNodes([self, ...peers], demand, nodeId);
  // A peer chose this node, and choosing again could send the request round in circles.
  const isChosen = link.hopsOf(call.headers) > 0 && ranked.includes(self);

  for (const chosen of isChosen ? [self] : ranked.slice(0, MAX_ATTEMPTS)) {
    book(chosen, demand.shape);
    if (chosen === self) return undefined;
    try {
      return await link.forward(chosen, call);
    } catch (error) {
      if (!(error instanceof Undelivered)) throw error;
      chosen.report.isServing = false;
    }
  }
  // No node's hypervisor and CPU suit the snapshot. This one says why.
  if (ranked.length === 0 && takesSandboxes(self)) return undefined;
  throw noNodeAvailable();
}

/** What is wrong with a bad call is for its route to say. */
export async function demandOfCall(node: ThisNode, call: Call, { templateField, buildId }: Wanted): Promise<Demand> {
  const body = await call.body().then(JSON.parse).catch(() => undefined);
  const name = body?.[templateField];
  const isName = typeof name === "string" && /^[\x20-\x7e]{1,512}$/.test(name);
  const known = isName ? await demandOfTemplate(node, call.caller.teamId, name) : undefined;
  const [build] = z.uuid().safeParse(buildId).success
    ? await node.db.select().from(builds).where(eq(builds.id, buildId!))
    : [];
  if (build) {
    const shape = { vcpus: build.cpuCount, memoryMiB: build.memoryMb };
    return { ...known, ...await besideTwin(node, build), shape };
  }
  // An image has no size of its own.
  const usual = known?.shape ?? DEFAULT_SHAPE;
  const { cpuCount = usual.vcpus, memoryMB = usual.memoryMiB } = sizes.parse(body);
  const demand = { ...known, shape: { vcpus: cpuCount, memoryMiB: memoryMB } };
  return { ...demand, ...await besideVolume(node, call.caller.teamId, body) };
}

/** Elsewhere, all its reads and writes would cross the network, and need that node all the same. */
async function besideVolume({ db }: ThisNode, teamId: string, body: unknown): Promise<Partial<Demand> | undefined> {
  for (const { name } of mounts.parse(body).volumeMounts) {
    const row = await findVolume(db, teamId, name);
    if (row?.mode === "shared" && !row.isOnSharedStorage) return { holderId: row.nodeId, isOnlyOnHolder: true };
  }
}

/** A build of the same tags that is under way is likely the same build. Its node will have all of it in the cache. */
async function besideTwin({ db }: ThisNode, { id, templateId }: BuildRow): Promise<Partial<Demand> | undefined> {
  const tags = db.select({ tags: buildRuns.tags }).from(buildRuns).where(eq(buildRuns.buildId, id));
  const [twin] = await db.select({ nodeId: buildRuns.nodeId }).from(buildRuns)
    .innerJoin(builds, eq(builds.id, buildRuns.buildId))
    .where(and(eq(builds.templateId, templateId), eq(builds.status, "building"), eq(buildRuns.tags, sql`(${tags})`)))
    .orderBy(buildRuns.startedAt);
  return twin?.nodeId ? { holderId: twin.nodeId, isOnlyOnHolder: true } : undefined;
}

async function demandOfTemplate(
  { db, templates }: ThisNode,
  teamId: string,
  text: string,
): Promise<Demand | undefined> {
  const found = await templates.findTagged(teamId, text);
  if (!found) return undefined;
  // Each node makes its own snapshot of these.
  if (found.template.teamId === BUILT_IN_TEAM) return { shape: found.manifest.shape };
  const [snapshot] = await db.select().from(snapshots).where(eq(snapshots.id, found.snapshotId));
  return snapshot && demandOf(snapshot);
}
