/** What `BROOD_API_DEFAULTS=agentenv` changes, on a request's way to its route and on its answer's way back. */
import type { Context, MiddlewareHandler } from "hono";
import spec from "../../openapi/generated/openapi.json" with { type: "json" };
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import { stateOf } from "../sandboxes/states.ts";
import { OPERATIONS, type Schema } from "./operations.ts";
import { type ApiEnv, newRouter, type Router, sandboxKey } from "./router.ts";
import { connectionView } from "./views/sandboxes.ts";

/** Whose behaviour applies where E2B's and AgentENV's APIs conflict. */
export type ApiDefaults = "e2b" | "agentenv";

type Defaults = (c: Context<ApiEnv>) => object | Promise<object>;

export function agentEnvDefaults(sandboxes: Sandboxes, domain: string): Router {
  const router = newRouter();
  const ofCreate: Defaults = () => ({ autoPause: true, secure: false, timeout: 15 });
  const defaults: Record<string, Defaults> = {
    createSandbox: ofCreate,
    createColdSandbox: ofCreate,
    forkSandbox: async (c) => ({ timeout: (await sandboxes.read(sandboxKey(c))).timeoutSeconds }),
  };
  for (const { method, path, operationId, requestBody } of OPERATIONS) {
    const schema = requestBody?.content["application/json"]?.schema;
    if (schema) router.on(method, path, rewriteBody(schema, defaults[operationId]));
  }

  router.on("POST", ["/sandboxes", "/v2/sandboxes"], async (c, next) => {
    await next();
    if (c.res.status === 404) c.res = c.json({ ...await c.res.json(), code: 400 }, 400);
  });

  router.post("/sandboxes/:sandboxID/resume", async (c, next) => {
    await next();
    const row = c.res.status === 409 ? await sandboxes.read(sandboxKey(c)) : undefined;
    if (row && stateOf(row) === "running") c.res = c.json(connectionView(row, domain), 201);
  });

  router.on(["GET", "POST"], ["/snapshots", "/snapshots/*", "/sandboxes/:sandboxID/snapshots"], async (c, next) => {
    await next();
    if (c.res.ok) c.res = new Response((await c.res.text()).replaceAll(":default\"", "\""), c.res);
  });
  return router;
}

function rewriteBody(schema: Schema, defaults?: Defaults): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    // What is wrong with a body that is no object is for its route to say.
    const sent = await c.req.text().then((text) => JSON.parse(text.trim() || "{}")).catch(() => undefined);
    if (!isObject(sent)) return next();
    const body: Record<string, unknown> = { ...await defaults?.(c), ...knownPart(sent, schema) as object };
    if (defaults && isObject(body.volumeMounts)) {
      body.volumeMounts = Object.entries(body.volumeMounts).map(([path, name]) => ({ name, path }));
    }
    const { url, method, raw: { headers, signal } } = c.req;
    c.req.raw = new Request(url, { method, headers, signal, body: JSON.stringify(body) });
    c.req.bodyCache = {};
    await next();
  };
}

/** Leaves out unknown fields, and takes null for an absent one. Objects of the caller's own making stay whole. */
export function knownPart(value: unknown, schema: Schema): unknown {
  const schemas = spec.components.schemas as Record<string, Schema>;
  const { properties, additionalProperties, items } = schema.$ref ? schemas[schema.$ref.split("/").at(-1)!] : schema;
  if (items && Array.isArray(value)) return value.map((item) => knownPart(item, items));
  if (!properties || additionalProperties !== false || !isObject(value)) return value;
  const known = Object.entries(value).filter(([name, item]) => item !== null && Object.hasOwn(properties, name));
  return Object.fromEntries(known.map(([name, item]) => [name, knownPart(item, properties[name])]));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
