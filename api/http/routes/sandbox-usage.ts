import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { UsageSample } from "../../../vmm/index.ts";
import type { SandboxRow } from "../../db/schema/index.ts";
import { ApiError } from "../../errors.ts";
import type { EgressRecords } from "../../sandboxes/egress-records.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { stateOf } from "../../sandboxes/states.ts";
import { newRouter, type Router, sandboxKey } from "../router.ts";
import { terminationView } from "../views/sandboxes.ts";

const LEVELS = ["debug", "info", "warn", "error"];

/** What a sandbox uses, what happened to it, and why it ended. */
export function usageRoutes(sandboxes: Sandboxes, egress: EgressRecords): Router {
  const router = newRouter();

  async function usageOf(sandboxId: string): Promise<Schemas["SandboxMetric"][]> {
    return (await sandboxes.usageOf(sandboxId)).map(metricView);
  }

  router.openapi(routes.listSandboxMetricsRoute, async (c) => {
    const own = await sandboxes.queries.runningAmong(c.var.caller.teamId, c.req.valid("query").sandbox_ids);
    const latest = await Promise.all(own.map(async ({ id }) => [id, (await usageOf(id)).at(-1)] as const));
    return c.json(
      { sandboxes: Object.fromEntries(latest.flatMap(([id, metric]) => metric ? [[id, metric]] : [])) },
      200,
    );
  });

  router.openapi(routes.getSandboxMetricsRoute, async (c) => {
    const { start = 0, end = Infinity, includeEnded } = c.req.valid("query");
    const { row: { id } } = await sandboxes.get(sandboxKey(c), { includeEnded });
    return c.json(
      (await usageOf(id)).filter(({ timestampUnix }) => timestampUnix >= start && timestampUnix <= end),
      200,
    );
  });

  router.openapi(routes.getSandboxLogsRoute, async (c) => {
    const { start = 0, limit } = c.req.valid("query");
    const logEntries = logOf(await sandboxes.read(sandboxKey(c)))
      .filter(({ timestamp }) => Date.parse(timestamp) >= start).slice(0, limit);
    const logs = logEntries.map(({ fields, ...entry }) => ({
      timestamp: entry.timestamp,
      line: JSON.stringify({ ...entry, ...fields }),
    }));
    return c.json({ logs, logEntries }, 200);
  });

  router.openapi(routes.getSandboxLogsV2Route, async (c) => {
    const { cursor, limit, direction, level = "debug", search = "" } = c.req.valid("query");
    const sign = direction === "backward" ? -1 : 1;
    const logs = logOf(await sandboxes.read(sandboxKey(c))).filter((entry) =>
      (cursor === undefined || sign * (Date.parse(entry.timestamp) - cursor) >= 0)
      && LEVELS.indexOf(entry.level) >= LEVELS.indexOf(level) && entry.message.includes(search)
    );
    return c.json({ logs: (sign < 0 ? logs.reverse() : logs).slice(0, limit) }, 200);
  });

  router.openapi(routes.getSandboxEgressRoute, async (c) => {
    const { id } = await sandboxes.read(sandboxKey(c));
    await sandboxes.collectEgress(id);
    const { entries, isFull } = await egress.read(id);
    const views = entries.map(({ event, count, lastAt }) => ({ ...event, count, lastAt: lastAt.toISOString() }));
    return c.json({ entries: views, isFull }, 200);
  });

  router.openapi(routes.getSandboxTerminationRoute, async (c) => {
    const row = await sandboxes.read(sandboxKey(c));
    if (!row.endReason) throw new ApiError("conflict", `The sandbox has not ended: it is ${stateOf(row)}`);
    return c.json(terminationView(row), 200);
  });

  router.openapi(routes.listSandboxTerminationsRoute, async (c) => {
    const rows = await sandboxes.queries.lastEnded(c.var.caller.teamId, c.req.valid("query").idPrefix);
    return c.json(rows.map(terminationView), 200);
  });

  return router;
}

function metricView(sample: UsageSample): Schemas["SandboxMetric"] {
  return {
    timestamp: new Date(sample.unixTimeMs).toISOString(),
    timestampUnix: Math.floor(sample.unixTimeMs / 1000),
    cpuCount: sample.cpu_count,
    cpuUsedPct: sample.cpu_used_pct,
    memUsed: sample.mem_used,
    memTotal: sample.mem_total,
    memCache: sample.mem_cache,
    diskUsed: sample.disk_used,
    diskTotal: sample.disk_total,
  };
}

function logOf({ id, events, endReason }: SandboxRow): Schemas["SandboxLogEntry"][] {
  const endedBadly = endReason !== null && !["killed", "timed_out", "expired"].includes(endReason);
  return events.map(({ unixTimeMs, message }, index) => ({
    timestamp: new Date(unixTimeMs).toISOString(),
    level: endedBadly && index === events.length - 1 ? "error" : message.startsWith("Warning: ") ? "warn" : "info",
    message,
    fields: { logger: "lifecycle", sandboxID: id },
  }));
}
