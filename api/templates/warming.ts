import { desc, eq, max } from "drizzle-orm";
import { DEFAULT_TEAM } from "../auth.ts";
import { sandboxes } from "../db/schema/index.ts";
import type { Services } from "../services.ts";
import { findTaggedBuild } from "./catalogue.ts";
import { DEFAULT_TAG, nodeTag, parseRef } from "./names.ts";
import { resolveTemplate } from "./resolve.ts";

const MAX_WARMED = 32;

/** Loads the templates that were in use on this node into the snapshot cache, the most recent last so that it stays. */
export async function warmSnapshotCache({ db, host, nodeId }: Services): Promise<void> {
  const used = await db.select({ id: sandboxes.templateId, teamId: sandboxes.teamId }).from(sandboxes)
    .where(eq(sandboxes.nodeId, nodeId)).groupBy(sandboxes.templateId, sandboxes.teamId)
    .orderBy(desc(max(sandboxes.startedAt))).limit(MAX_WARMED);
  for (const { id, teamId } of used.reverse()) {
    const found = await findTaggedBuild(db, teamId, { name: id }, [nodeTag(nodeId), DEFAULT_TAG]);
    if (found && !host.machines.whyCannotRestore(found.manifest)) await host.cache.use(found.manifest);
  }
}

/** Points the ready pool at the current builds of the templates that the operator named. */
export async function stockReadyPool(services: Services, counts: Readonly<Record<string, number>>): Promise<void> {
  const outcomes = await Promise.allSettled(
    Object.entries(counts).map(async ([name, count]) => {
      const { manifest } = await resolveTemplate(services, parseRef(name).team ?? DEFAULT_TEAM, name);
      return { manifest, count };
    }),
  );
  services.host.ready.setTargets(
    outcomes.filter((outcome) => outcome.status === "fulfilled").map(({ value }) => value),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}
