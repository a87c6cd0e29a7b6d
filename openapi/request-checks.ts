/** What the generated routes check besides their schemas. */
import { z } from "@hono/zod-openapi";
import type { Context, Next } from "hono";
import { HTTPException } from "hono/http-exception";
import type { BlankEnv } from "hono/types";

/** Objects and arrays within one another. The deepest request that the spec describes has 6 levels. */
export const MAX_JSON_DEPTH = 32;

/** Refuses a NUL in the path or query: PostgreSQL cannot store or compare it. */
export async function checkUrl(c: Context<BlankEnv>, next: Next): Promise<void> {
  if (c.req.url.includes("%00")) throw badRequest("The URL holds a NUL character");
  await next();
}

/**
 * Also reads the body as JSON whatever its content type says, so that `curl -d` works. An absent body counts as `{}`.
 */
export async function checkUrlAndJson(c: Context<BlankEnv>, next: Next): Promise<void> {
  const sent = await c.req.text();
  const text = sent.trim() || "{}";
  checkStorable(parseJson(text), []);

  // The route's validator comes next. It goes by the header, and reads the body from Hono's cache.
  if (text !== sent || c.req.header("Content-Type") !== "application/json") {
    const headers = new Headers(c.req.raw.headers);
    headers.set("Content-Type", "application/json");
    c.req.raw = new Request(c.req.url, { method: c.req.method, headers, signal: c.req.raw.signal, body: text });
    c.req.bodyCache = {};
  }
  await checkUrl(c, next);
}

/** Lets a list in a query be written `a,b` as well as by repeating its name. */
export function commaSeparated<List extends z.ZodType>(list: List): z.ZodType<z.output<List>, unknown> {
  return z.preprocess((value) => [value ?? []].flat().flatMap((item) => String(item).split(",")).filter(Boolean), list);
}

/** The arguments of a `refine` that stands for `maxProperties`. */
export function atMostEntries(limit: number): [(record: object) => boolean, string] {
  return [(record) => Object.keys(record).length <= limit, `Too big: expected at most ${limit} entries`];
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the body, which may hold a secret.
    const position = String(error).match(/ at position \d+/)?.[0] ?? "";
    throw badRequest(`The request body is not valid JSON${position}`);
  }
}

/** Refuses what would otherwise fail in the database, or be dropped by zod without a word. */
function checkStorable(value: unknown, path: string[]): void {
  const refuse = (fault: string) => badRequest(`${path.join(".").slice(0, 200) || "The request body"} ${fault}`);
  if (typeof value === "string") {
    if (value.includes("\0")) throw refuse("holds a NUL character");
    if (!value.isWellFormed()) throw refuse("holds half of a UTF-16 surrogate pair");
  } else if (typeof value === "object" && value !== null) {
    if (path.length >= MAX_JSON_DEPTH) throw refuse(`is nested more than ${MAX_JSON_DEPTH} levels deep`);
    for (const [key, item] of Object.entries(value)) {
      if (key === "__proto__") throw refuse("has the reserved key __proto__");
      checkStorable(key, path);
      checkStorable(item, [...path, key]);
    }
  }
}

function badRequest(message: string): HTTPException {
  return new HTTPException(400, { message });
}
