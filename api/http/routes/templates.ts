import type { Context } from "hono";
import * as routes from "../../../openapi/generated/routes.ts";
import { ApiError } from "../../errors.ts";
import type { Templates } from "../../templates/templates.ts";
import { type ApiEnv, itemsOf, newRouter, type Router } from "../router.ts";
import { buildView, namesOf, templateView } from "../views/templates.ts";

/** The catalogue. Building has routes of its own. */
export function templateRoutes(templates: Templates): Router {
  const router = newRouter();

  router.openapi(routes.listTemplatesRoute, async (c) => {
    const all = await templates.queries.all(askedTeam(c, c.req.valid("query").teamID));
    return c.json(all.map(templateView), 200);
  });

  router.openapi(routes.listTemplatesV2Route, async (c) => {
    const query = c.req.valid("query");
    return c.json(itemsOf(c, await templates.queries.page(askedTeam(c, query.teamID), query)).map(templateView), 200);
  });

  router.openapi(routes.getTemplateAliasRoute, async (c) => {
    const template = await templates.byAlias(c.var.caller.teamId, c.req.valid("param").alias);
    return c.json({ templateID: template.id, public: template.public }, 200);
  });

  router.openapi(routes.assignTemplateTagsRoute, async (c) => {
    const { target, tags } = c.req.valid("json");
    return c.json({ buildID: await templates.tag(c.var.caller.teamId, target, tags), tags }, 201);
  });

  router.openapi(routes.deleteTemplateTagsRoute, async (c) => {
    const { name, tags } = c.req.valid("json");
    await templates.untag(c.var.caller.teamId, name, tags);
    return c.body(null, 204);
  });

  router.openapi(routes.listTemplateTagsRoute, async (c) => {
    const template = await templates.visible(c.var.caller.teamId, c.req.valid("param").templateID);
    const rows = await templates.queries.tags(template);
    const tags = rows.map((row) => ({ tag: row.tag, buildID: row.buildId, createdAt: row.createdAt.toISOString() }));
    return c.json(tags, 200);
  });

  router.openapi(routes.getTemplateRoute, async (c) => {
    const { teamId } = c.var.caller;
    const template = await templates.visible(teamId, c.req.valid("param").templateID);
    const page = await templates.queries.builds(template, c.req.valid("query"));
    const [summary] = await templates.queries.summarize(teamId, [template]);
    return c.json({ ...templateView(summary), builds: itemsOf(c, page).map(buildView) }, 200);
  });

  router.openapi(routes.getTemplateV2Route, async (c) => {
    const { teamId } = c.var.caller;
    const template = await templates.visible(teamId, c.req.valid("param").templateID);
    const [[summary], ready, newest] = await Promise.all([
      templates.queries.summarize(teamId, [template]),
      templates.defaultBuild(teamId, template),
      templates.queries.newestDefaultBuild(template),
    ]);
    const view = templateView({ ...summary, build: ready ?? summary.build });
    return c.json(
      { ...view, buildStatus: newest?.status ?? view.buildStatus, defaultBuild: ready && buildView(ready) },
      200,
    );
  });

  router.openapi(routes.listTemplateBuildsRoute, async (c) => {
    const template = await templates.visible(c.var.caller.teamId, c.req.valid("param").templateID);
    const page = await templates.queries.builds(template, c.req.valid("query"));
    const tags = await templates.queries.tags(template);
    const tagsOf = (id: string): string[] => tags.filter(({ buildId }) => buildId === id).map(({ tag }) => tag);
    return c.json(itemsOf(c, page).map((build) => ({ ...buildView(build), tags: tagsOf(build.id) })), 200);
  });

  router.openapi(routes.updateTemplateRoute, async (c) => {
    await templates.update(c.var.caller.teamId, c.req.valid("param").templateID, c.req.valid("json"));
    return c.body(null, 200);
  });

  router.openapi(routes.updateTemplateV2Route, async (c) => {
    const template = await templates.update(c.var.caller.teamId, c.req.valid("param").templateID, c.req.valid("json"));
    return c.json({ names: namesOf(template) }, 200);
  });

  router.openapi(routes.deleteTemplateRoute, async (c) => {
    await templates.delete(c.var.caller.teamId, c.req.valid("param").templateID);
    return c.body(null, 204);
  });

  return router;
}

function askedTeam({ var: { caller: { teamId } } }: Context<ApiEnv>, asked: string | undefined): string {
  if (asked && asked !== teamId) {
    throw new ApiError("forbidden", `This key belongs to the team ${JSON.stringify(teamId)}`);
  }
  return teamId;
}
