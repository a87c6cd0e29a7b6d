/** Rules that set headers on a guest's requests to named sites, and the placeholders in their values. */
import { validateHeaderName, validateHeaderValue } from "node:http";
import { VmmError } from "../sys/errors.ts";

export const RULE_LIMITS = {
  sites: 10,
  siteLength: 128,
  headers: 20,
  nameLength: 64,
  valueLength: 2048,
  secrets: 32,
} as const;

/** They say where a request goes or where it ends, which is not a rule's to change. */
const FRAMING_HEADERS = ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te", "trailer"];
const SITE = /^(\*\.)?([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9-]{0,62}$/;
const PLACEHOLDER_START = /\$\{e2b\.(secrets|identity\.tokens)\./;
const PLACEHOLDER = /(\$\{e2b\.(?:secrets|identity\.tokens)\.[^${}]+\})/;

/** Each site's headers and their values, as the user wrote them. A site is a name, perhaps after `*.`. */
export type SiteHeaders = Record<string, Record<string, string>>;

/** Whose secrets and identity the placeholders stand for. */
export interface RuleOwner {
  teamId: string;
  sandboxId: string;
  templateId: string;
  /** The audience of each identity token, by name. */
  audiences?: Record<string, string>;
}

export interface HeaderRules {
  sites: SiteHeaders;
  owner: RuleOwner;
}

/** A secret by its name or by its random placeholder, or an identity token. */
export interface Placeholder {
  kind: "secret" | "random" | "token";
  name: string;
}

export interface HeaderRule {
  header: string;
  text: string;
  parts: (string | Placeholder)[];
  /** It is set only where the guest sends `text`, which has a random placeholder, and is removed otherwise. */
  isConditional: boolean;
}

export interface SiteRule {
  site: string;
  headers: HeaderRule[];
}

/** Gives the most specific sites first. Throws an "invalid" `VmmError` that names the first fault. */
export function parseHeaderRules(sites: SiteHeaders): SiteRule[] {
  const rules = Object.entries(sites).map(([site, headers]) => parseSite(site.toLowerCase(), headers));
  if (rules.length > RULE_LIMITS.sites) throw invalid(`There are rules for more than ${RULE_LIMITS.sites} sites`);
  const repeated = rules.find(({ site }, at) => rules.findIndex((other) => other.site === site) < at);
  if (repeated) throw invalid(`There are two rules for ${repeated.site}`);
  const rank = ({ site }: SiteRule): number => site.startsWith("*") ? site.length : RULE_LIMITS.siteLength + 1;
  return rules.filter(({ headers }) => headers.length > 0).sort((a, b) => rank(b) - rank(a));
}

/** `name` is in lower case. `*.example.com` matches at any depth, but not `example.com` itself. */
export function matchesName(pattern: string, name: string): boolean {
  return pattern.startsWith("*") ? name.endsWith(pattern.slice(1)) : name === pattern;
}

export function parseValue(text: string): Pick<HeaderRule, "parts" | "isConditional"> {
  const parts = text.split(PLACEHOLDER).map((part, at) => at % 2 === 0 ? part : parsePlaceholder(part));
  if (parts.some((part) => typeof part === "string" && PLACEHOLDER_START.test(part))) {
    throw invalid("A header's value has a placeholder that is empty, nested or not closed");
  }
  return { parts, isConditional: placeholdersIn(parts).some(({ kind }) => kind === "random") };
}

export function placeholdersIn(parts: HeaderRule["parts"]): Placeholder[] {
  return parts.filter((part) => typeof part !== "string");
}

/** Text as HTTP carries it, a character for each byte of its UTF-8. Undefined if it could end a header. */
export function asHeaderValue(text: string): string | undefined {
  const value = Buffer.from(text.trim()).toString("latin1");
  return passes(() => validateHeaderValue("value", value)) ? value : undefined;
}

function parsePlaceholder(text: string): Placeholder {
  const [, prefix, name] = /^\$\{e2b\.(secrets\.v2|secrets|identity\.tokens)\.(.+)\}$/s.exec(text)!;
  if (prefix === "secrets") return { kind: "secret", name: name.toLowerCase() };
  return { kind: prefix === "secrets.v2" ? "random" : "token", name };
}

function parseSite(site: string, values: Record<string, string>): SiteRule {
  if (site.length > RULE_LIMITS.siteLength || !SITE.test(site)) {
    const expected = `a name such as api.example.com or *.example.com, of up to ${RULE_LIMITS.siteLength} characters`;
    throw invalid(`The rule's site ${JSON.stringify(site.slice(0, 300))} is not ${expected}`);
  }
  const headers = Object.entries(values).map(([name, text]) => parseHeader(name.toLowerCase(), text));
  const secrets = headers.flatMap(({ parts }) => placeholdersIn(parts)).filter(({ kind }) => kind !== "token");
  if (headers.length > RULE_LIMITS.headers) throw invalid(`${site} has more than ${RULE_LIMITS.headers} headers`);
  if (new Set(secrets.map(({ name }) => name)).size > RULE_LIMITS.secrets) {
    throw invalid(`${site} has more than ${RULE_LIMITS.secrets} secrets`);
  }
  if (new Set(headers.map(({ header }) => header)).size < headers.length) throw invalid(`${site} has a header twice`);
  return { site, headers };
}

/** No error repeats a value, which may be a credential. */
function parseHeader(header: string, text: string): HeaderRule {
  if (header.length > RULE_LIMITS.nameLength || !passes(() => validateHeaderName(header))) {
    const shown = JSON.stringify(header.slice(0, 100));
    throw invalid(`${shown} is not a header's name of up to ${RULE_LIMITS.nameLength} characters`);
  }
  if (FRAMING_HEADERS.includes(header)) throw invalid(`A rule cannot set the header ${header}`);
  if (text.length > RULE_LIMITS.valueLength) {
    throw invalid(`The value of ${header} is longer than ${RULE_LIMITS.valueLength} characters`);
  }
  if (asHeaderValue(text) === undefined) throw invalid(`The value of ${header} has a line break or control character`);
  const value = parseValue(text);
  if (value.isConditional && placeholdersIn(value.parts).some(({ kind }) => kind === "token")) {
    throw invalid(`The value of ${header} has both a random placeholder and an identity token`);
  }
  return { header, text, ...value };
}

function passes(check: () => void): boolean {
  try {
    check();
    return true;
  } catch {
    return false;
  }
}

function invalid(message: string): VmmError {
  return new VmmError("invalid", message);
}
