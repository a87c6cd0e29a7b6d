import { namesRegistry } from "../../vmm/images/reference.ts";
import type { Caller } from "../auth.ts";
import { templateOfImage } from "../builds/image-templates.ts";
import { ApiError } from "../errors.ts";
import type { Services } from "../services.ts";
import { buildBuiltIn, isCurrentBuiltIn } from "./built-in.ts";
import { findTaggedBuild, findTemplate, type TaggedBuild } from "./catalogue.ts";
import { BUILT_IN_TEAM, DEFAULT_TAG, nodeTag, parseRef } from "./names.ts";

/** For a new sandbox, a name that has a registry's host and is no other template's stands for that image. */
export async function resolveTemplateOrImage(services: Services, caller: Caller, text: string): Promise<TaggedBuild> {
  const ref = parseRef(text);
  const isImage = namesRegistry(text) && !(ref.team && await findTemplate(services.db, caller.teamId, ref));
  return isImage ? templateOfImage(services, caller, { image: text }) : resolveTemplate(services, caller.teamId, text);
}

/** What a `templateID` stands for: an id, a name or a snapshot, with or without a tag. */
export async function resolveTemplate(services: Services, teamId: string, text: string): Promise<TaggedBuild> {
  const { db, nodeId } = services;
  const ref = parseRef(text);
  const tag = ref.tag ?? DEFAULT_TAG;
  const found = await findTaggedBuild(db, teamId, ref, tag === DEFAULT_TAG ? [nodeTag(nodeId), tag] : [tag]);
  if (found && (found.template.teamId !== BUILT_IN_TEAM || isCurrentBuiltIn(services, found))) return found;

  const template = found?.template ?? await findTemplate(db, teamId, ref);
  if (template?.teamId === BUILT_IN_TEAM && tag === DEFAULT_TAG) return buildBuiltIn(services, template.name!);
  const lack = template ? `has no finished build with the tag ${JSON.stringify(tag)}` : "was not found";
  throw new ApiError(404, `The template ${JSON.stringify(text)} ${lack}. GET /templates lists those that exist.`);
}
