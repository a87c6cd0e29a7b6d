import type { Context } from "hono";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { Builds } from "../../builds/builds.ts";
import type { BuildRecord } from "../../builds/records.ts";
import type { BuildLogRow } from "../../db/schema/index.ts";
import type { Templates } from "../../templates/templates.ts";
import { errorBody } from "../errors.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";
import { namesOf } from "../views/templates.ts";

const REASON_LOG_ENTRIES = 20;
/** No entry is dated later than this from now, whereas a cursor may be later than any date. */
const CLOCK_SKEW_MS = 86_400_000;

export function buildRoutes(builds: Builds, templates: Templates): Router {
  const router = newRouter();
  const ownBuild = (c: Context<ApiEnv>): Promise<BuildRecord> =>
    builds.own(c.var.caller.teamId, c.req.param("templateID")!, c.req.param("buildID")!);

  router.openapi(routes.requestTemplateBuildRoute, async (c) => {
    const { template, buildId, tags } = await builds.request(c.var.caller.teamId, c.req.valid("json"));
    const naming = { names: namesOf(template), aliases: namesOf(template), tags };
    return c.json({ templateID: template.id, buildID: buildId, ...naming, public: template.public }, 202);
  });

  router.openapi(routes.getTemplateFileUploadRoute, async (c) => {
    const { templateID, hash } = c.req.valid("param");
    const template = await templates.own(c.var.caller.teamId, templateID);
    const { present, token } = await builds.offerUpload(template, hash);
    const url = new URL(`/templates/${template.id}/files/${hash}?token=${token}`, c.req.url);
    if (c.req.header("X-Forwarded-Proto") === "https") url.protocol = "https:";
    return c.json({ present, url: url.href }, 201);
  });

  // As middleware, to see the refusals of the schema too.
  router.post(routes.startTemplateBuildRoute.getRoutingPath(), async (c, next) => {
    await next();
    if (!c.error || ![400, 403, 404].includes(c.res.status)) return;
    const record = await ownBuild(c).catch(() => undefined);
    if (record) await builds.refuse(record, errorBody(c.error).message);
  });

  router.openapi(routes.startTemplateBuildRoute, async (c) => {
    await builds.start(c.var.caller, await ownBuild(c), c.req.valid("json"));
    return c.body(null, 202);
  });

  router.openapi(routes.getTemplateBuildStatusRoute, async (c) => {
    const { logsOffset: offset, limit, level } = c.req.valid("query");
    const record = await ownBuild(c);
    const { build: { id, templateId, status }, run } = record;
    const logEntries = (await builds.log(record, { offset, limit, level })).map(entryView);
    const logs = logEntries.map(({ timestamp, message }) => `[${timestamp}] ${message}\n`);
    const buildID = c.req.param("buildID") === templateId ? templateId : id;
    const view: Schemas["TemplateBuildInfo"] = { templateID: templateId, buildID, status, logEntries, logs };
    if (run?.failure) {
      const { message, step } = run.failure;
      const last = await builds.log(record, { step, limit: REASON_LOG_ENTRIES, backward: true });
      view.reason = { message, step, logEntries: last.reverse().map(entryView) };
    }
    return c.json(view, 200);
  });

  router.openapi(routes.getTemplateBuildLogsRoute, async (c) => {
    const { cursor, limit, level, direction } = c.req.valid("query");
    const from = cursor === undefined ? undefined : new Date(Math.min(cursor, Date.now() + CLOCK_SKEW_MS));
    const entries = await builds.log(await ownBuild(c), { from, limit, level, backward: direction === "backward" });
    return c.json({ logs: entries.map(entryView) }, 200);
  });

  router.openapi(routes.pushTemplateRoute, async (c) => {
    return c.json(await builds.push(c.var.caller, c.req.valid("param").templateID, c.req.valid("json")), 200);
  });

  return router;
}

/** Mounted before the key check and the limit on bodies: its URL authorises it, and it has a limit of its own. */
export function uploadRoutes(builds: Builds): Router {
  const router = newRouter();
  router.openapi(routes.uploadTemplateFilesRoute, async (c) => {
    const { templateID, hash } = c.req.valid("param");
    const statedBytes = Number(c.req.header("Content-Length"));
    const content = c.req.raw.body ?? new Blob().stream();
    await builds.upload(templateID, hash, c.req.valid("query").token, content, statedBytes);
    return c.body(null, 204);
  });
  return router;
}

function entryView({ loggedAt, level, message, step }: BuildLogRow): Schemas["BuildLogEntry"] {
  return { timestamp: loggedAt.toISOString(), level, message, step };
}
