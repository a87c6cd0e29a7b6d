import type { Context } from "hono";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { Inventory } from "../../collection/inventory.ts";
import { ApiError, invalid } from "../../errors.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { isLinkToken, isSessionToken, type Session } from "../../teams/sessions.ts";
import { ALL_TEAMS, type Teams } from "../../teams/teams.ts";
import type { Period } from "../../teams/usage.ts";
import { keyOf, requireTeam } from "../access.ts";
import { type ApiEnv, newRouter, type Router } from "../router.ts";

const WEEK_SECONDS = 7 * 86_400;

export function teamRoutes(
  { teams, inventory, sandboxes }: { teams: Teams; inventory: Inventory; sandboxes: Sandboxes },
): Router {
  const router = newRouter();
  const teamOf = (c: Context<ApiEnv>): string => requireTeam(c.var.caller, c.req.param("teamID")!);

  router.openapi(routes.getOverviewRoute, async (c) => {
    const { teamId, admin } = c.var.caller;
    const only = teamId === ALL_TEAMS ? undefined : teamId;
    const [census, storedBytes] = await Promise.all([sandboxes.queries.census(teamId), inventory.storedBytes(only)]);
    return c.json({ team: teamId, admin, ...census, queued: sandboxes.queuedFor(only), storedBytes }, 200);
  });

  router.openapi(routes.listTeamsRoute, async (c) => c.json(await inventory.teams(), 200));

  router.openapi(routes.getTeamRoute, async (c) => c.json((await inventory.teams(teamOf(c)))[0], 200));

  router.openapi(routes.setTeamQuotasRoute, async (c) => {
    await teams.quotas.set(teamOf(c), c.req.valid("json"));
    return c.json((await inventory.teams(teamOf(c)))[0], 200);
  });

  router.openapi(routes.deleteTeamRoute, async (c) => {
    await inventory.deleteTeam(teamOf(c));
    return c.body(null, 204);
  });

  router.openapi(routes.getTeamUsageRoute, async (c) => {
    return c.json(await teams.usage.total(teamOf(c), periodOf(c.req.valid("query"))), 200);
  });

  router.openapi(routes.getTeamMetricsRoute, async (c) => {
    const points = await teams.usage.series(teamOf(c), periodOf(c.req.valid("query")));
    const views = points.map(({ unixSeconds, peakSandboxes, startsPerSecond }) => ({
      ...timeView(unixSeconds),
      concurrentSandboxes: peakSandboxes,
      sandboxStartRate: startsPerSecond,
    }));
    return c.json(views, 200);
  });

  router.openapi(routes.getTeamMetricMaxRoute, async (c) => {
    const query = c.req.valid("query");
    const field = query.metric === "concurrent_sandboxes" ? "peakSandboxes" : "startsPerSecond";
    const peak = await teams.usage.peak(teamOf(c), periodOf(query), field);
    return c.json({ ...timeView(peak?.unixSeconds ?? Math.floor(Date.now() / 1000)), value: peak?.[field] ?? 0 }, 200);
  });

  router.openapi(routes.createSessionRoute, async (c) => {
    // Else it could renew itself for ever.
    if (isSessionToken(keyOf(c) ?? "")) throw new ApiError("forbidden", "Only a key can open a session");
    const session = await teams.sessions.open(c.var.caller.keyId ?? null, {
      isLink: c.req.valid("json").link ?? false,
    });
    return c.json(sessionView(session), 201);
  });

  router.openapi(routes.deleteSessionRoute, async (c) => {
    if (!isSessionToken(keyOf(c) ?? "")) throw invalid("This call was made with a key, and not with a session's token");
    await teams.sessions.close(keyOf(c)!);
    return c.body(null, 204);
  });

  return router;
}

/** Mounted before the key check, since a link is no key. */
export function signInRoutes(teams: Teams): Router {
  return newRouter().post(routes.createSessionRoute.path, async (c, next) => {
    const token = keyOf(c) ?? "";
    return isLinkToken(token) ? c.json(sessionView(await teams.sessions.redeem(token)), 201) : next();
  }) as Router;
}

function periodOf(query: { start?: number; end?: number }): Period {
  const { end = Date.now() / 1000, start = end - WEEK_SECONDS } = query;
  if (start > end) throw invalid("start is after end");
  return { start: new Date(start * 1000), end: new Date(end * 1000) };
}

function timeView(timestampUnix: number): { timestamp: string; timestampUnix: number } {
  return { timestamp: new Date(timestampUnix * 1000).toISOString(), timestampUnix };
}

function sessionView({ token, expiresAt }: Session): Schemas["Session"] {
  return { token, expiresAt: expiresAt.toISOString() };
}
