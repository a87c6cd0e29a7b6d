import { invalid } from "../errors.ts";

export const DEFAULT_TAG = "default";

/** Owns the built-in templates. No key can belong to it, since a team's name has no parentheses. */
export const BUILT_IN_TEAM = "(built-in)";

const NAME = /^[a-z0-9_-]{1,128}$/;
const TAG = /^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}$/;

/** `[team/]name[:tag]`, where the name may be a template's id. */
export interface TemplateRef {
  team?: string;
  name: string;
  tag?: string;
}

/** Takes anything: what is not a valid name just matches no template. */
export function parseRef(text: string): TemplateRef {
  // The template of an image is named after the whole of it. No team's name has a dot or a colon.
  if (/^[^/]*[.:][^/]*\//.test(text)) return { name: text };
  const [, team, name, tag] = /^(?:([^/:]+)\/)?(.*?)(?::([^/:]*))?$/s.exec(text)!;
  return { team, name: name.toLowerCase(), tag };
}

/** For a name that is about to be given to one of the team's templates. */
export function parseNewRef(text: string, teamId: string): TemplateRef {
  const ref = parseRef(text);
  if (ref.team !== undefined && ref.team !== teamId) {
    throw invalid(`${JSON.stringify(text)} names another team: yours is ${JSON.stringify(teamId)}`);
  }
  if (!NAME.test(ref.name)) {
    throw invalid(`${JSON.stringify(text)} is not a valid name: use 1 to 128 letters, digits, "_" and "-"`);
  }
  if (ref.tag !== undefined) checkTag(ref.tag);
  return ref;
}

export function checkTag(tag: string): string {
  if (TAG.test(tag)) return tag;
  throw invalid(`${JSON.stringify(tag)} is not a valid tag: use 1 to 128 letters, digits, ".", "_" and "-"`);
}

/** Nodes may differ in hypervisor and release, so each tags its own build of a built-in template. */
export function nodeTag(nodeId: string): string {
  return `node-${nodeId}`;
}
