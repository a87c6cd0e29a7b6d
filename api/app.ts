import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { cors } from "hono/cors";
import { matchedRoutes } from "hono/route";
import { getHealthRoute } from "../openapi/generated/routes.ts";
import { randomId } from "../vmm/sys/random-id.ts";
import { currentTrace, Trace } from "../vmm/sys/trace.ts";
import { authenticate } from "./auth.ts";
import { ApiError, errorBody, toApiError } from "./errors.ts";
import { checkHealth } from "./health.ts";
import { type ApiEnv, newRouter, type Router } from "./router.ts";
import { adminRoutes } from "./routes/admin.ts";
import { buildRoutes, uploadRoutes } from "./routes/builds.ts";
import { captureRoutes } from "./routes/captures.ts";
import { insightRoutes } from "./routes/insight.ts";
import { nodeRoutes } from "./routes/nodes.ts";
import { referenceRoutes } from "./routes/reference.ts";
import { sandboxRoutes } from "./routes/sandboxes.ts";
import { templateRoutes } from "./routes/templates.ts";
import type { Services } from "./services.ts";

export const MAX_BODY_BYTES = 2 ** 20;

/** What E2B's SDKs can ask for and Brood does not offer. They would take a 404 for a missing sandbox or template. */
const UNSUPPORTED = {
  "/volumes/*": "volumes",
  "/secrets/*": "secrets",
  "/sandboxes/:sandboxID/paused-retention": "a retention time for paused sandboxes",
  "/templates/:templateID/builds": "this list of builds: GET /templates/{templateID} has them",
  "/v2/templates/:templateID": "this view of a template: use GET /templates/{templateID}",
};

/** The control plane, as a plain `fetch` handler. */
export function createApp(services: Services): Router {
  const app = newRouter();
  app.use(traceRequests(services), cors({ exposeHeaders: ["*"] }));
  app.onError((error, c) => answerError(services, c, error));
  app.notFound((c) => answerError(services, c, new ApiError(404, `There is no route ${c.req.method} ${c.req.path}`)));

  // What comes before the key check is open to anyone.
  app.openapi(getHealthRoute, async (c) => {
    await checkHealth(services);
    return c.body(null, 204);
  });
  app.route("/", referenceRoutes());
  app.route("/", uploadRoutes(services));

  app.use(requireKey(services), bodyLimit({ maxSize: MAX_BODY_BYTES, onError: refuseLargeBody }));
  if (services.cluster) app.route("/", services.cluster.routes());
  app.route("/", insightRoutes(services));
  app.route("/", sandboxRoutes(services));
  app.route("/", captureRoutes(services));
  app.route("/", templateRoutes(services));
  app.route("/", buildRoutes(services));
  app.route("/", adminRoutes(services));
  app.route("/", nodeRoutes(services));
  for (const [path, feature] of Object.entries(UNSUPPORTED)) {
    app.all(path, () => {
      throw new ApiError(501, `Brood does not support ${feature}`, { errorCode: "unsupported" });
    });
  }
  return app;
}

function traceRequests(services: Services): MiddlewareHandler<ApiEnv> {
  return (c, next) => {
    const trace = new Trace(randomId());
    return trace.run(async () => {
      await next();
      const durationMs = performance.now() - trace.startedMs;
      c.res.headers.set("X-Request-Id", trace.requestId);
      // Left to those with a key, like all else about the server's insides.
      if (c.var.caller) {
        const timings = [...trace.phasesMs].map(([phase, ms]) => `${phase};dur=${ms.toFixed(2)}`);
        c.res.headers.set("Server-Timing", [...timings, `total;dur=${durationMs.toFixed(2)}`].join(", "));
      }
      // The answer leaves first.
      setImmediate(() => recordRequest(services, c, trace, durationMs));
    });
  };
}

function recordRequest({ log, telemetry }: Services, c: Context<ApiEnv>, trace: Trace, durationMs: number): void {
  const route = matchedRoutes(c).find(({ method }) => method !== "ALL");
  const operation = route ? `${route.method} ${route.path}` : "other";
  const { status } = c.res;
  if (c.var.caller) telemetry.observe(operation, status, durationMs, trace.phasesMs);
  // The path without its query, which may hold a signature.
  const entry = { method: c.req.method, path: c.req.path.slice(0, 200), status, ms: Math.round(durationMs) };
  log[c.req.method === "GET" && status < 500 ? "debug" : "info"](entry, "request");
}

function requireKey(services: Services): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    // Prometheus and most generated clients find a bearer token easier to send.
    const key = c.req.header("X-API-Key") ?? c.req.header("Authorization")?.match(/^Bearer (.+)$/i)?.[1];
    c.set("caller", services.cluster?.link.callerOf(c.req.header()) ?? await authenticate(services, key));
    await next();
  };
}

function refuseLargeBody(): never {
  throw new ApiError(413, `The request body is larger than the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB`);
}

function answerError({ log }: Services, c: Context<ApiEnv>, err: Error): Response {
  const error = toApiError(err);
  if (error.status >= 500 && error.status !== 501) {
    log[error.status === 500 ? "error" : "warn"]({ err }, "A request failed");
  }
  // The SDKs would otherwise repeat any request, a create included, on the strength of its status alone.
  c.header("Should-Retry", String(error.options.retry ?? false));
  if (error.options.retry) c.header("Retry-After", "1");
  return c.json({ ...errorBody(error), requestID: currentTrace()?.requestId }, error.status);
}
