import type { Logger } from "pino";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import { notFound } from "../../errors.ts";
import { MAX_FAMILY_SIZE } from "../../sandboxes/families.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import type { TaggedSnapshot } from "../../templates/catalogue.ts";
import type { ListedSnapshot } from "../../templates/queries.ts";
import type { Templates } from "../../templates/templates.ts";
import { errorBody } from "../errors.ts";
import { itemsOf, newRouter, type Router, sandboxKey } from "../router.ts";
import { connectionView, listedView } from "../views/sandboxes.ts";

/** Pause, resume, fork, snapshots and rollback. */
export function snapshotRoutes(sandboxes: Sandboxes, templates: Templates, domain: string, log: Logger): Router {
  const router = newRouter();

  router.openapi(routes.pauseSandboxRoute, async (c) => {
    await sandboxes.pause(sandboxKey(c), c.req.valid("json"));
    return c.body(null, 204);
  });

  router.openapi(routes.resumeSandboxRoute, async (c) => {
    const { timeout, memory, autoPause } = c.req.valid("json");
    const onTimeout = autoPause === undefined ? undefined : autoPause ? "pause" : "kill";
    const row = await sandboxes.resume(sandboxKey(c), { timeoutSeconds: timeout, memory, onTimeout });
    return c.json(connectionView(row, domain), 201);
  });

  router.openapi(routes.forkSandboxRoute, async (c) => {
    const results = (await sandboxes.fork(sandboxKey(c), c.req.valid("json"))).map((outcome) => {
      if (outcome.status === "fulfilled") return { sandbox: connectionView(outcome.value, domain) };
      log.warn({ err: outcome.reason }, "A fork's child did not start");
      return { error: errorBody(outcome.reason) };
    });
    return c.json(results, 201);
  });

  router.openapi(routes.createSnapshotRoute, async (c) => {
    const key = sandboxKey(c);
    const taken = await sandboxes.snapshot(key, c.req.valid("json"));
    const [listed] =
      (await templates.queries.snapshots(key.teamId, { name: `${taken.template.id}:${taken.tag}`, limit: 1 })).items;
    // It may have been deleted at once.
    return c.json({ ...listed && snapshotView(listed), ...snapshotNames(taken), sandboxID: key.id }, 201);
  });

  router.openapi(routes.rollbackSandboxRoute, async (c) => {
    await sandboxes.rollBack(sandboxKey(c), c.req.valid("json").snapshotID);
    return c.body(null, 204);
  });

  router.openapi(routes.getSandboxFamilyRoute, async (c) => {
    const member = await sandboxes.read(sandboxKey(c));
    const { rows, isWhole } = await sandboxes.families.membersOf(member);
    const query = { sandboxIds: rows.map(({ id }) => id), limit: MAX_FAMILY_SIZE, order: "asc" } as const;
    const { items, nextToken } = await templates.queries.snapshots(member.teamId, query);
    const snapshotIds = new Map(items.map((snapshot) => [snapshot.build.id, snapshotNames(snapshot).snapshotID]));
    const views = rows.map((row) => ({
      ...listedView({ row, uploadedAt: null }),
      uploaded: undefined,
      sourceSandboxID: row.sourceId ?? undefined,
      sourceSnapshotID: row.parentId ? undefined : snapshotIds.get(row.buildId!),
    }));
    return c.json({ sandboxes: views, snapshots: items.map(snapshotView), isWhole: isWhole && !nextToken }, 200);
  });

  router.openapi(routes.listSnapshotsRoute, async (c) => {
    const page = await templates.queries.snapshots(c.var.caller.teamId, c.req.valid("query"));
    return c.json(itemsOf(c, page).map(snapshotView), 200);
  });

  router.openapi(routes.getSnapshotRoute, async (c) => {
    const { snapshotID: name } = c.req.valid("param");
    const [found] = (await templates.queries.snapshots(c.var.caller.teamId, { name, limit: 1 })).items;
    if (!found) throw notFound("The snapshot", name);
    return c.json(snapshotView(found), 200);
  });

  return router;
}

function snapshotNames({ template: { id, name }, tag }: TaggedSnapshot): Schemas["SnapshotInfo"] {
  return { snapshotID: `${name ?? id}:${tag}`, names: name ? [`${name}:${tag}`] : [] };
}

function snapshotView({ build, uploadedAt, ...snapshot }: ListedSnapshot): Schemas["SnapshotInfo"] {
  const source = { sandboxID: build.sourceSandboxId ?? undefined, createdAt: build.createdAt.toISOString() };
  const sizes = { cpuCount: build.cpuCount, memoryMB: build.memoryMb, diskSizeMB: build.diskSizeMb };
  return {
    ...snapshotNames(snapshot),
    ...source,
    ...sizes,
    updatedAt: build.updatedAt.toISOString(),
    uploaded: uploadedAt !== null,
  };
}
