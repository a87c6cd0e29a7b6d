import { and, eq, sql } from "drizzle-orm";
import type { Schemas } from "../../openapi/client.ts";
import * as routes from "../../openapi/generated/routes.ts";
import { builds, snapshots, type TemplateRow, templates, templateTags } from "../db/schema/index.ts";
import { ApiError, errorBody, toApiError } from "../errors.ts";
import { Pager } from "../paging.ts";
import { newRouter, type Router } from "../router.ts";
import { fork, rollBack, takeSnapshot } from "../sandboxes/branch.ts";
import { connect, pauseSandbox } from "../sandboxes/pause.ts";
import { transition } from "../sandboxes/transition.ts";
import { connectionView } from "../sandboxes/views.ts";
import type { Services } from "../services.ts";
import { matchesRef } from "../templates/catalogue.ts";
import { parseRef } from "../templates/names.ts";
import { sandboxKey } from "./sandboxes.ts";

/** Pause, resume, fork, snapshots and rollback. */
export function captureRoutes(services: Services): Router {
  const { db, domain, log } = services;
  const router = newRouter();

  router.openapi(routes.pauseSandboxRoute, async (c) => {
    await pauseSandbox(services, sandboxKey(c), c.req.valid("json").memory);
    return c.body(null, 204);
  });

  router.openapi(routes.resumeSandboxRoute, async (c) => {
    const { timeout, memory, autoPause } = c.req.valid("json");
    const row = await transition(services, sandboxKey(c), (live) => {
      if (live.machine) throw new ApiError(409, "The sandbox is already running");
      const onTimeout = autoPause === undefined ? undefined : autoPause ? "pause" : "kill";
      return connect(services, live, { timeoutSeconds: timeout, memory, onTimeout });
    });
    return c.json(connectionView(row, domain), 201);
  });

  router.openapi(routes.forkSandboxRoute, async (c) => {
    const { count, timeout } = c.req.valid("json");
    const results = (await fork(services, sandboxKey(c), count, timeout)).map((outcome) => {
      if (outcome.status === "fulfilled") return { sandbox: connectionView(outcome.value, domain) };
      log.warn({ err: outcome.reason }, "A fork's child did not start");
      return { error: errorBody(toApiError(outcome.reason)) };
    });
    return c.json(results, 201);
  });

  router.openapi(routes.createSnapshotRoute, async (c) => {
    const key = sandboxKey(c);
    const { template, tag } = await takeSnapshot(services, key, c.req.valid("json"));
    return c.json({ ...snapshotNames(template, tag), sandboxID: key.id, uploaded: false }, 201);
  });

  router.openapi(routes.rollbackSandboxRoute, async (c) => {
    await rollBack(services, sandboxKey(c), c.req.valid("json").snapshotID);
    return c.body(null, 204);
  });

  router.openapi(routes.listSnapshotsRoute, async (c) => {
    const { teamId } = c.var.caller;
    const query = c.req.valid("query");
    const ref = query.name ? parseRef(query.name) : undefined;
    const pager = new Pager(query, builds.createdAt, sql`(${templates.id} || ${templateTags.tag})`);
    const found = await db.select({
      template: templates,
      tag: templateTags.tag,
      build: builds,
      uploadedAt: snapshots.uploadedAt,
    })
      .from(templates)
      .innerJoin(templateTags, eq(templateTags.templateId, templates.id))
      .innerJoin(builds, eq(builds.id, templateTags.buildId))
      .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId))
      .where(and(
        eq(templates.teamId, teamId),
        eq(templates.kind, "snapshot"),
        query.sandboxID ? eq(builds.sourceSandboxId, query.sandboxID) : undefined,
        ref && matchesRef(teamId, ref),
        ref?.tag ? eq(templateTags.tag, ref.tag) : undefined,
        pager.where,
      ))
      .orderBy(...pager.orderBy).limit(pager.limit);
    const page = pager.page(c, found, ({ template, tag, build }) => [build.createdAt, template.id + tag]);
    return c.json(
      page.map(({ template, tag, build, uploadedAt }) => ({
        ...snapshotNames(template, tag),
        sandboxID: build.sourceSandboxId ?? undefined,
        createdAt: build.createdAt.toISOString(),
        uploaded: uploadedAt !== null,
      })),
      200,
    );
  });

  return router;
}

function snapshotNames({ id, name }: TemplateRow, tag: string): Schemas["SnapshotInfo"] {
  return { snapshotID: `${name ?? id}:${tag}`, names: name ? [`${name}:${tag}`] : [] };
}
