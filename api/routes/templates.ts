import { and, eq, inArray, notExists, type SQL } from "drizzle-orm";
import * as routes from "../../openapi/generated/routes.ts";
import { builds, type TemplateRow, templates, templateTags } from "../db/schema/index.ts";
import { ApiError, notFound } from "../errors.ts";
import { Pager } from "../paging.ts";
import { newRouter, type Router } from "../router.ts";
import type { Services } from "../services.ts";
import { assignTags, findTaggedBuild, ownTemplate, removeTags, visibleTemplate } from "../templates/catalogue.ts";
import { BUILT_IN_TEAM, checkTag, DEFAULT_TAG, parseRef } from "../templates/names.ts";
import { buildView, namesOf, templateViews } from "../templates/views.ts";

/** The catalogue. Building has routes of its own. */
export function templateRoutes({ db }: Services): Router {
  const router = newRouter();

  async function update(teamId: string, text: string, changes: { public?: boolean }): Promise<TemplateRow> {
    const template = await ownTemplate(db, teamId, text);
    await db.update(templates).set({ ...changes, updatedAt: new Date() }).where(eq(templates.id, template.id));
    return template;
  }

  router.openapi(routes.listTemplatesRoute, async (c) => {
    const { teamId } = c.var.caller;
    const rows = await db.select().from(templates).where(listedFor(teamId, c.req.valid("query").teamID)).orderBy(
      templates.createdAt,
    );
    return c.json(await templateViews(db, teamId, rows), 200);
  });

  router.openapi(routes.listTemplatesV2Route, async (c) => {
    const { teamId } = c.var.caller;
    const query = c.req.valid("query");
    const pager = new Pager(query, templates.createdAt, templates.id);
    const rows = await db.select().from(templates).where(and(listedFor(teamId, query.teamID), pager.where))
      .orderBy(...pager.orderBy).limit(pager.limit);
    return c.json(await templateViews(db, teamId, pager.page(c, rows, (row) => [row.createdAt, row.id])), 200);
  });

  router.openapi(routes.getTemplateAliasRoute, async (c) => {
    const { teamId } = c.var.caller;
    const { alias } = c.req.valid("param");
    const template = await visibleTemplate(db, teamId, alias);
    const ref = parseRef(alias);
    if (ref.tag && ref.tag !== DEFAULT_TAG && !await findTaggedBuild(db, teamId, ref, [ref.tag])) {
      throw notFound("The tag", alias);
    }
    return c.json({ templateID: template.id, public: template.public }, 200);
  });

  router.openapi(routes.assignTemplateTagsRoute, async (c) => {
    const { teamId } = c.var.caller;
    const { target, tags } = c.req.valid("json");
    tags.forEach(checkTag);
    const { id } = await ownTemplate(db, teamId, target);
    const found = await findTaggedBuild(db, teamId, { name: id }, [checkTag(parseRef(target).tag ?? DEFAULT_TAG)]);
    if (!found) throw notFound("The tag", target);
    await db.transaction((tx) => assignTags(tx, id, found.build.id, tags));
    return c.json({ buildID: found.build.id, tags }, 201);
  });

  router.openapi(routes.deleteTemplateTagsRoute, async (c) => {
    const { name, tags } = c.req.valid("json");
    const { id } = await ownTemplate(db, c.var.caller.teamId, name);
    await db.transaction((tx) => removeTags(tx, id, tags));
    return c.body(null, 204);
  });

  router.openapi(routes.listTemplateTagsRoute, async (c) => {
    const { id } = await visibleTemplate(db, c.var.caller.teamId, c.req.valid("param").templateID);
    const rows = await db.select().from(templateTags).where(eq(templateTags.templateId, id)).orderBy(templateTags.tag);
    return c.json(
      rows.map(({ tag, buildId, createdAt }) => ({ tag, buildID: buildId, createdAt: createdAt.toISOString() })),
      200,
    );
  });

  router.openapi(routes.getTemplateRoute, async (c) => {
    const { teamId } = c.var.caller;
    const template = await visibleTemplate(db, teamId, c.req.valid("param").templateID);
    const pager = new Pager(c.req.valid("query"), builds.createdAt, builds.id);
    const [[view], rows] = await Promise.all([
      templateViews(db, teamId, [template]),
      db.select().from(builds).where(and(eq(builds.templateId, template.id), pager.where)).orderBy(...pager.orderBy)
        .limit(pager.limit),
    ]);
    return c.json({ ...view, builds: pager.page(c, rows, (row) => [row.createdAt, row.id]).map(buildView) }, 200);
  });

  router.openapi(routes.updateTemplateRoute, async (c) => {
    await update(c.var.caller.teamId, c.req.valid("param").templateID, c.req.valid("json"));
    return c.body(null, 200);
  });

  router.openapi(routes.updateTemplateV2Route, async (c) => {
    const template = await update(c.var.caller.teamId, c.req.valid("param").templateID, c.req.valid("json"));
    return c.json({ names: namesOf(template) }, 200);
  });

  // With a tag, as in a snapshot's id, it deletes that tag, and the template only if it was the last.
  router.openapi(routes.deleteTemplateRoute, async (c) => {
    const { templateID } = c.req.valid("param");
    const { id } = await ownTemplate(db, c.var.caller.teamId, templateID);
    const { tag } = parseRef(templateID);
    await db.transaction(async (tx) => {
      if (tag !== undefined && await removeTags(tx, id, [tag]) === 0) throw notFound("The tag", templateID);
      const untagged = notExists(tx.select().from(templateTags).where(eq(templateTags.templateId, id)));
      await tx.delete(templates).where(and(eq(templates.id, id), tag === undefined ? undefined : untagged));
    });
    return c.body(null, 204);
  });

  return router;
}

function listedFor(teamId: string, askedTeamId: string | undefined): SQL | undefined {
  if (askedTeamId && askedTeamId !== teamId) {
    throw new ApiError(403, `This key belongs to the team ${JSON.stringify(teamId)}`);
  }
  return and(inArray(templates.teamId, [teamId, BUILT_IN_TEAM]), eq(templates.kind, "template"));
}
