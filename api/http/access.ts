/** Who is calling, for which team, and whether they may. The spec's marks say which routes each rule is for. */
import type { Context, MiddlewareHandler, Next } from "hono";
import { currentTrace } from "../../vmm/sys/trace.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { ApiError, invalid } from "../errors.ts";
import { ALL_TEAMS, type Caller, type Teams } from "../teams/teams.ts";
import { OPERATIONS } from "./operations.ts";
import { type ApiEnv, newRouter, type Router } from "./router.ts";

const FOR_ALL_TEAMS = OPERATIONS.filter((operation) => operation["x-brood-all-teams"]).map(({ path }) => path);

export function keyOf({ req }: Context): string | undefined {
  // Prometheus and most generated clients find a bearer token easier to send.
  return req.header("X-API-Key") ?? req.header("Authorization")?.match(/^Bearer (.+)$/i)?.[1];
}

/** All that is mounted after these needs a key. */
export function accessRules(teams: Teams, cluster: Cluster): Router {
  const router = newRouter();
  router.use(requireKey(teams, cluster));
  for (const { method, path, security, "x-brood-stores": stores } of OPERATIONS) {
    if (security?.some(({ adminKey }) => adminKey)) router.on(method, path, requireAdmin);
    if (stores) router.on(method, path, requireStorageQuota(teams));
  }
  return router;
}

/** For a route that names a team. */
export function requireTeam({ teamId, admin }: Caller, asked: string): string {
  if (asked === teamId || admin) return asked;
  throw new ApiError("forbidden", `This key belongs to the team ${JSON.stringify(teamId)}`);
}

function requireKey(teams: Teams, cluster: Cluster): MiddlewareHandler<ApiEnv> {
  return async (c, next) => {
    let caller = cluster.callerOf(c.req.header());
    if (!caller) {
      caller = await teams.authenticate(keyOf(c));
      // Else an admin could lock itself out.
      if (!caller.admin) await teams.quotas.countRequest(caller.teamId);
      caller = { ...caller, teamId: teamAskedFor(c, caller) };
    }
    c.set("caller", currentTrace()!.caller = caller);
    await next();
  };
}

function teamAskedFor({ req }: Context, caller: Caller): string {
  const asked = requireTeam(caller, req.header("X-Team") || caller.teamId);
  if (
    asked === ALL_TEAMS
      ? req.method === "GET" && FOR_ALL_TEAMS.includes(req.path)
      : /^[a-z0-9_-]{1,64}$/.test(asked)
  ) {
    return asked;
  }
  throw invalid(
    `X-Team takes a team's name. Only these take ${ALL_TEAMS} for all teams: GET ${FOR_ALL_TEAMS.join(", ")}`,
  );
}

function requireAdmin(c: Context<ApiEnv>, next: Next): Promise<void> {
  if (!c.var.caller.admin) throw new ApiError("forbidden", "This needs an admin key");
  return next();
}

function requireStorageQuota(teams: Teams): MiddlewareHandler<ApiEnv> {
  return (c, next) => {
    teams.quotas.checkStorage(c.var.caller.teamId);
    return next();
  };
}
