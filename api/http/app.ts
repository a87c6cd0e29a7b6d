import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { cors } from "hono/cors";
import { matchedRoutes } from "hono/route";
import type { Logger } from "pino";
import { getHealthRoute, getMetricsRoute } from "../../openapi/generated/routes.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { Trace } from "../../vmm/sys/trace.ts";
import type { Builds } from "../builds/builds.ts";
import type { Cluster } from "../cluster/cluster.ts";
import type { DataChecker } from "../collection/checker.ts";
import type { GarbageCollector } from "../collection/collector.ts";
import type { Inventory } from "../collection/inventory.ts";
import { ApiError } from "../errors.ts";
import type { Events } from "../events/events.ts";
import type { Monitor } from "../monitoring/monitor.ts";
import type { EgressRecords } from "../sandboxes/egress-records.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Teams } from "../teams/teams.ts";
import type { Templates } from "../templates/templates.ts";
import type { Volumes } from "../volumes/volumes.ts";
import { accessRules } from "./access.ts";
import { agentEnvDefaults, type ApiDefaults } from "./agentenv-defaults.ts";
import { answerError } from "./errors.ts";
import { forwardingRoutes } from "./forwarding.ts";
import { type ApiEnv, newRouter, type Router } from "./router.ts";
import { adminRoutes } from "./routes/admin.ts";
import { buildRoutes, uploadRoutes } from "./routes/builds.ts";
import { consoleRoutes } from "./routes/console.ts";
import { eventRoutes } from "./routes/events.ts";
import { nodeRoutes } from "./routes/nodes.ts";
import { referenceRoutes } from "./routes/reference.ts";
import { usageRoutes } from "./routes/sandbox-usage.ts";
import { sandboxRoutes } from "./routes/sandboxes.ts";
import { discoveryRoutes, secretRoutes } from "./routes/secrets.ts";
import { snapshotRoutes } from "./routes/snapshots.ts";
import { signInRoutes, teamRoutes } from "./routes/teams.ts";
import { templateRoutes } from "./routes/templates.ts";
import { volumeContentRoutes } from "./routes/volume-content.ts";
import { volumeRoutes } from "./routes/volumes.ts";
import { webhookRoutes } from "./routes/webhooks.ts";

export const MAX_BODY_BYTES = 2 ** 20;

/** Each group of routes is given only those of these that it uses. */
export interface AppParts {
  sandboxes: Sandboxes;
  templates: Templates;
  builds: Builds;
  volumes: Volumes;
  secrets: Secrets;
  egress: EgressRecords;
  teams: Teams;
  events: Events;
  inventory: Inventory;
  cluster: Cluster;
  collector: GarbageCollector;
  checker: DataChecker;
  monitor: Monitor;
  /** Sandboxes are reached at `<port>-<id>.<domain>`. */
  domain: string;
  apiDefaults: ApiDefaults;
  log: Logger;
}

/** The control plane, as a plain `fetch` handler. */
export function createApp(parts: AppParts): Router {
  const { sandboxes, templates, builds, teams, events, cluster, monitor, domain, log } = parts;
  const app = newRouter();
  app.use(traceRequests(monitor, log), cors({ exposeHeaders: ["*"] }));
  app.onError((error, c) => answerError(log, c, error));
  app.notFound((c) =>
    answerError(log, c, new ApiError("not_found", `There is no route ${c.req.method} ${c.req.path}`))
  );

  // What comes before the key check is open to anyone.
  app.openapi(getHealthRoute, async (c) => {
    await monitor.checkHealth();
    return c.body(null, 204);
  });
  app.route("/", referenceRoutes());
  app.route("/", discoveryRoutes(parts.secrets));
  app.route("/", uploadRoutes(builds));
  app.route("/", volumeContentRoutes(parts.volumes, log));
  const isAgentEnv = parts.apiDefaults === "agentenv";
  if (isAgentEnv) app.openapi(getMetricsRoute, async (c) => c.text(await monitor.render(), 200));
  app.route("/", consoleRoutes());
  app.route("/", signInRoutes(teams));

  app.route("/", accessRules(teams, cluster));
  app.use(bodyLimit({ maxSize: MAX_BODY_BYTES, onError: refuseLargeBody }));
  if (isAgentEnv) app.route("/", agentEnvDefaults(sandboxes, domain));
  app.route("/", forwardingRoutes(cluster));
  app.route("/", usageRoutes(sandboxes, parts.egress));
  app.route("/", sandboxRoutes(sandboxes, domain));
  app.route("/", snapshotRoutes(sandboxes, templates, domain, log));
  app.route("/", templateRoutes(templates));
  app.route("/", buildRoutes(builds, templates));
  app.route("/", volumeRoutes(parts.volumes, domain));
  app.route("/", secretRoutes(parts.secrets, events));
  app.route("/", eventRoutes(events, teams));
  app.route("/", webhookRoutes(events));
  app.route("/", teamRoutes(parts));
  app.route("/", adminRoutes(parts));
  app.route("/", nodeRoutes(cluster, parts.checker, sandboxes, events));
  return app;
}

function traceRequests(monitor: Monitor, log: Logger): MiddlewareHandler<ApiEnv> {
  return (c, next) => {
    const trace = new Trace(randomId());
    return trace.run(async () => {
      await next();
      const durationMs = performance.now() - trace.startedMs;
      c.res.headers.set("X-Request-Id", trace.requestId);
      // Unless they are told that a body is empty, the SDKs parse it as JSON.
      if (!c.res.body && c.res.status !== 204 && c.req.method !== "HEAD") c.res.headers.set("Content-Length", "0");
      // Left to those with a key, like all else about the server's insides.
      if (c.var.caller) {
        const timings = [...trace.phasesMs].map(([phase, ms]) => `${phase};dur=${ms.toFixed(2)}`);
        c.res.headers.set("Server-Timing", [...timings, `total;dur=${durationMs.toFixed(2)}`].join(", "));
      }
      // The answer leaves first.
      setImmediate(() => recordRequest(monitor, log, c, trace, durationMs));
    });
  };
}

function recordRequest(monitor: Monitor, log: Logger, c: Context<ApiEnv>, trace: Trace, durationMs: number): void {
  const route = matchedRoutes(c).find(({ method }) => method !== "ALL");
  const operation = route ? `${route.method} ${route.path}` : "other";
  const { status } = c.res;
  if (c.var.caller) monitor.observe({ operation, status, durationMs, trace, traceparent: c.req.header("traceparent") });
  // The path without its query, which may hold a signature.
  const entry = { method: c.req.method, path: c.req.path.slice(0, 200), status, ms: Math.round(durationMs) };
  log[c.req.method === "GET" && status < 500 ? "debug" : "info"](entry, "request");
}

function refuseLargeBody(): never {
  throw new ApiError("too_large", `The request body is larger than the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB`);
}
