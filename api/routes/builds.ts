import { eq } from "drizzle-orm";
import type { Context } from "hono";
import type { Schemas } from "../../openapi/client.ts";
import * as routes from "../../openapi/generated/routes.ts";
import { SpaceReserve } from "../../vmm/layers/disk-space.ts";
import { templateOfImage } from "../builds/image-templates.ts";
import { readLog } from "../builds/log.ts";
import { pushTemplate } from "../builds/push.ts";
import { type BuildRecord, findBuild } from "../builds/records.ts";
import { requestBuild, startBuild } from "../builds/start.ts";
import { isUploadToken, uploadKey, uploadToken } from "../builds/uploads.ts";
import { type BuildLogRow, templates } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";
import { createSandbox } from "../sandboxes/create.ts";
import { connectionView } from "../sandboxes/views.ts";
import type { Services } from "../services.ts";
import { ownTemplate } from "../templates/catalogue.ts";
import { namesOf } from "../templates/views.ts";

const REASON_LOG_ENTRIES = 20;
/** No entry is dated later than this from now, whereas a cursor may be later than any date. */
const CLOCK_SKEW_MS = 86_400_000;

export function buildRoutes(services: Services): Router {
  const { db, builder, rootKey, domain } = services;
  const router = newRouter();

  /** Even a public template's builds are its team's alone: their logs may show secrets. */
  async function ownBuild(c: Context<ApiEnv>): Promise<BuildRecord> {
    const { id } = await ownTemplate(db, c.var.caller.teamId, c.req.param("templateID")!);
    return await findBuild(db, id, c.req.param("buildID")!);
  }

  router.openapi(routes.createColdSandboxRoute, async (c) => {
    const { caller } = c.var;
    const body = c.req.valid("json");
    const row = await createSandbox(services, {
      teamId: caller.teamId,
      body,
      secure: true,
      idempotencyKey: c.req.valid("header")["Idempotency-Key"],
      source: () => templateOfImage(services, caller, body),
    });
    return c.json(connectionView(row, domain), 201);
  });

  router.openapi(routes.requestTemplateBuildRoute, async (c) => {
    const { template, buildId, tags } = await requestBuild(services, c.var.caller.teamId, c.req.valid("json"));
    const names = namesOf(template);
    return c.json(
      { templateID: template.id, buildID: buildId, names, aliases: names, tags, public: template.public },
      202,
    );
  });

  router.openapi(routes.getTemplateFileUploadRoute, async (c) => {
    const { templateID, hash } = c.req.valid("param");
    const { id, teamId } = await ownTemplate(db, c.var.caller.teamId, templateID);
    const url = new URL(`/templates/${id}/files/${hash}?token=${uploadToken(rootKey, id, hash)}`, c.req.url);
    if (c.req.header("X-Forwarded-Proto") === "https") url.protocol = "https:";
    return c.json({ present: await builder.uploads.has(uploadKey(teamId, hash)), url: url.href }, 201);
  });

  router.openapi(routes.startTemplateBuildRoute, async (c) => {
    await startBuild(services, c.var.caller, await ownBuild(c), c.req.valid("json"));
    return c.body(null, 202);
  });

  router.openapi(routes.getTemplateBuildStatusRoute, async (c) => {
    const { logsOffset: offset, limit, level } = c.req.valid("query");
    const { build: { id, templateId, status }, run } = await ownBuild(c);
    const logEntries = (await readLog(db, id, { offset, limit, level })).map(entryView);
    const logs = logEntries.map(({ timestamp, message }) => `[${timestamp}] ${message}\n`);
    const view: Schemas["TemplateBuildInfo"] = { templateID: templateId, buildID: id, status, logEntries, logs };
    if (run?.failure) {
      const { message, step } = run.failure;
      const last = await readLog(db, id, { step, limit: REASON_LOG_ENTRIES, backward: true });
      view.reason = { message, step, logEntries: last.reverse().map(entryView) };
    }
    return c.json(view, 200);
  });

  router.openapi(routes.getTemplateBuildLogsRoute, async (c) => {
    const { cursor, limit, level, direction } = c.req.valid("query");
    const from = cursor === undefined ? undefined : new Date(Math.min(cursor, Date.now() + CLOCK_SKEW_MS));
    const { build } = await ownBuild(c);
    const entries = await readLog(db, build.id, { from, limit, level, backward: direction === "backward" });
    return c.json({ logs: entries.map(entryView) }, 200);
  });

  router.openapi(routes.pushTemplateRoute, async (c) => {
    return c.json(
      await pushTemplate(services, c.var.caller, c.req.valid("param").templateID, c.req.valid("json")),
      200,
    );
  });

  return router;
}

/** Mounted before the key check and the limit on bodies: its URL authorises it, and it has a limit of its own. */
export function uploadRoutes({ db, host, builder, rootKey }: Services): Router {
  const router = newRouter();
  router.openapi(routes.uploadTemplateFilesRoute, async (c) => {
    const { templateID, hash } = c.req.valid("param");
    if (!isUploadToken(c.req.valid("query").token, rootKey, templateID, hash)) {
      throw new ApiError(403, "The upload URL is not valid, or has expired");
    }
    const [template] = await db.select().from(templates).where(eq(templates.id, templateID));
    if (!template) throw notFound("The template", templateID);

    const { maxUploadBytes } = builder.settings;
    const tooLarge = new ApiError(413, `The upload is larger than the limit of ${maxUploadBytes} bytes`);
    if (Number(c.req.header("Content-Length")) > maxUploadBytes) throw tooLarge;
    const reserve = new SpaceReserve(host.layers.dir, host.layers.reserveBytes);
    async function* content(): AsyncGenerator<Uint8Array> {
      let sizeBytes = 0;
      for await (const chunk of c.req.raw.body ?? []) {
        if ((sizeBytes += chunk.length) > maxUploadBytes) throw tooLarge;
        reserve.assertRoomFor(chunk.length);
        yield chunk;
      }
    }
    await builder.uploads.write(uploadKey(template.teamId, hash), content());
    return c.body(null, 204);
  });
  return router;
}

function entryView({ loggedAt, level, message, step }: BuildLogRow): Schemas["BuildLogEntry"] {
  return { timestamp: loggedAt.toISOString(), level, message, step };
}
