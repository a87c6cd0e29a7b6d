import { and, eq, notExists } from "drizzle-orm";
import type { Logger } from "pino";
import { type Host, namesRegistry } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import { type BuildRow, type TemplateRow, templates, templateTags } from "../db/schema/index.ts";
import { ApiError, invalid, notFound } from "../errors.ts";
import { DEFAULT_TEAM } from "../teams/teams.ts";
import { BuiltIns, type BuiltInSettings } from "./built-in.ts";
import { assignTags, findTaggedBuild, findTemplate, removeTags, type TaggedBuild } from "./catalogue.ts";
import { BUILT_IN_TEAM, checkTag, DEFAULT_TAG, nodeTag, parseRef } from "./names.ts";
import { TemplateQueries } from "./queries.ts";

/** The owner of the catalogue: which templates and snapshots there are, who may use them, and where their tags point. */
export class Templates {
  readonly builtIns: BuiltIns;
  readonly queries: TemplateQueries;

  constructor(
    private readonly db: Database,
    private readonly host: Host,
    private readonly nodeId: string,
    log: Logger,
    settings: BuiltInSettings,
  ) {
    this.builtIns = new BuiltIns(db, host, nodeId, log, settings);
    this.queries = new TemplateQueries(db);
  }

  /**
   * What a `templateID` stands for: an id, a name or a snapshot, with or without a tag. Only a caller that takes
   * progress waits the minutes in which a built-in template is made.
   */
  async resolve(teamId: string, text: string, onProgress?: (line: string) => void): Promise<TaggedBuild> {
    const ref = parseRef(text);
    const tag = ref.tag ?? DEFAULT_TAG;
    const tags: [string, string?] = tag === DEFAULT_TAG ? [nodeTag(this.nodeId), tag] : [tag];
    const found = await findTaggedBuild(this.db, teamId, ref, tags);
    if (found && (found.template.teamId !== BUILT_IN_TEAM || this.builtIns.isCurrent(found))) return found;

    const template = found?.template ?? await findTemplate(this.db, teamId, ref);
    if (template?.teamId === BUILT_IN_TEAM && tag === DEFAULT_TAG) {
      const name = template.name!;
      return onProgress ? this.builtIns.ensureBuilt(name, onProgress) : this.builtIns.withoutLongWait(name);
    }
    const lack = template ? `has no finished build with the tag ${JSON.stringify(tag)}` : "was not found";
    const message = `The template ${JSON.stringify(text)} ${lack}. GET /templates lists those that exist.`;
    throw new ApiError("not_found", message);
  }

  /** For a new sandbox, a name that has a registry's host and is no other template's stands for that image. */
  async namesImage(teamId: string, text: string): Promise<boolean> {
    const ref = parseRef(text);
    return namesRegistry(text) && !(ref.team && await findTemplate(this.db, teamId, ref));
  }

  /** Unlike `resolve`, it never builds anything. */
  findTagged(teamId: string, text: string): Promise<TaggedBuild | undefined> {
    const ref = parseRef(text);
    return findTaggedBuild(this.db, teamId, ref, [ref.tag ?? DEFAULT_TAG]);
  }

  /** The build that a sandbox made here would start from, if there is one yet. */
  async defaultBuild(teamId: string, { id }: TemplateRow): Promise<BuildRow | undefined> {
    return (await findTaggedBuild(this.db, teamId, { name: id }, [nodeTag(this.nodeId), DEFAULT_TAG]))?.build;
  }

  async visible(teamId: string, text: string): Promise<TemplateRow> {
    const template = await findTemplate(this.db, teamId, parseRef(text));
    if (!template) throw notFound("The template", text);
    return template;
  }

  /** A template that the team may change. */
  async own(teamId: string, text: string): Promise<TemplateRow> {
    const template = await this.visible(teamId, text);
    if (template.teamId === teamId) return template;
    const why = template.teamId === BUILT_IN_TEAM ? "is built in" : "belongs to another team";
    throw new ApiError("forbidden", `The template ${JSON.stringify(text)} ${why}`);
  }

  /** A tag, if the name has one other than the default, must exist too. */
  async byAlias(teamId: string, alias: string): Promise<TemplateRow> {
    const template = await this.visible(teamId, alias);
    const tag = parseRef(alias).tag || DEFAULT_TAG;
    if (tag !== DEFAULT_TAG && !await this.findTagged(teamId, alias)) throw notFound("The tag", alias);
    return template;
  }

  async update(teamId: string, text: string, changes: { public?: boolean }): Promise<TemplateRow> {
    const template = await this.own(teamId, text);
    await this.db.update(templates).set({ ...changes, updatedAt: new Date() }).where(eq(templates.id, template.id));
    return template;
  }

  /** With a tag, as in a snapshot's id, it deletes that tag, and the template only if it was the last. */
  async delete(teamId: string, text: string): Promise<void> {
    const { id } = await this.own(teamId, text);
    const { tag } = parseRef(text);
    await this.db.transaction(async (tx) => {
      if (tag !== undefined && await removeTags(tx, id, [tag]) === 0) throw notFound("The tag", text);
      const untagged = notExists(tx.select().from(templateTags).where(eq(templateTags.templateId, id)));
      await tx.delete(templates).where(and(eq(templates.id, id), tag === undefined ? undefined : untagged));
    });
  }

  /** Points the tags at the build that `target` names, and returns its id. */
  async tag(teamId: string, target: string, tags: string[]): Promise<string> {
    if (tags.length === 0) throw invalid("tags is empty: name at least one");
    tags.forEach(checkTag);
    const { id } = await this.own(teamId, target);
    const found = await this.findTagged(teamId, `${id}:${checkTag(parseRef(target).tag ?? DEFAULT_TAG)}`);
    if (!found) throw notFound("The tag", target);
    await this.db.transaction((tx) => assignTags(tx, id, found.build.id, tags));
    return found.build.id;
  }

  async untag(teamId: string, text: string, tags: string[]): Promise<void> {
    const { id } = await this.own(teamId, text);
    await this.db.transaction((tx) => removeTags(tx, id, tags));
  }

  /** Loads templates into the snapshot cache, the first one last so that it stays. */
  async warmCache(used: { templateId: string; teamId: string }[]): Promise<void> {
    for (const { templateId: name, teamId } of used.toReversed()) {
      const found = await findTaggedBuild(this.db, teamId, { name }, [nodeTag(this.nodeId), DEFAULT_TAG]);
      if (found && !this.host.machines.whyCannotRestore(found.manifest)) await this.host.cache.use(found.manifest);
    }
  }

  /** Points the ready pool at the current builds of the templates that the operator named. */
  async fillReadyPool(counts: Readonly<Record<string, number>>): Promise<void> {
    const outcomes = await Promise.allSettled(
      Object.entries(counts).map(async ([name, count]) => {
        const { manifest } = await this.resolve(parseRef(name).team ?? DEFAULT_TEAM, name);
        return { manifest, count };
      }),
    );
    this.host.ready.setTargets(outcomes.filter((outcome) => outcome.status === "fulfilled").map(({ value }) => value));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }
}
