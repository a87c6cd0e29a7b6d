import { streamSSE } from "hono/streaming";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { EventRow } from "../../db/schema/index.ts";
import { ApiError, invalid } from "../../errors.ts";
import type { Events } from "../../events/events.ts";
import { listedForm } from "../../events/forms.ts";
import { ALL_TEAMS, type Caller, type Teams } from "../../teams/teams.ts";
import { keyOf } from "../access.ts";
import { newRouter, type Router } from "../router.ts";

/** How often a stream shows that it is alive, and checks that its key still is. */
const HEARTBEAT_MS = 3000;
const MAX_STREAMS_PER_TEAM = 256;

export function eventRoutes(events: Events, teams: Teams): Router {
  const router = newRouter();
  const streamCounts = new Map<string, number>();
  const teamOf = ({ teamId }: Caller): string | undefined => teamId === ALL_TEAMS ? undefined : teamId;

  router.openapi(routes.listEventsRoute, async (c) => {
    const { types, ...range } = c.req.valid("query");
    return c.json((await events.list({ teamId: teamOf(c.var.caller), types }, range)).map(listedForm), 200);
  });

  router.openapi(routes.listSandboxEventsRoute, async (c) => {
    const { types, ...range } = c.req.valid("query");
    const filter = { teamId: c.var.caller.teamId, sandboxId: c.req.valid("param").sandboxID, types };
    return c.json((await events.list(filter, range)).map(listedForm), 200);
  });

  router.openapi(routes.listAdminEventsRoute, async (c) => {
    return c.json((await events.listAdminActions(c.req.valid("query"))).map(adminView), 200);
  });

  router.openapi(routes.streamEventsRoute, async (c) => {
    const { caller } = c.var;
    const { after: asked, sandboxID: sandboxId } = c.req.valid("query");
    const resumed = c.req.header("Last-Event-ID");
    if (resumed && !/^\d{1,15}$/.test(resumed)) throw invalid("Last-Event-ID is not an id that this stream gave out");
    const after = resumed ? Number(resumed) : asked ?? await events.presentPosition();
    const count = (change: number): unknown =>
      streamCounts.set(caller.teamId, (streamCounts.get(caller.teamId) ?? 0) + change);
    if (streamCounts.get(caller.teamId) === MAX_STREAMS_PER_TEAM) {
      throw new ApiError("busy", `The team already has ${MAX_STREAMS_PER_TEAM} streams open on this node`);
    }
    const filter = { teamId: teamOf(caller), sandboxId, withAdminActions: caller.admin && !sandboxId };
    count(1);
    return streamSSE(c, async (stream) => {
      try {
        // So that a client which is cut off before its first event still knows where to go on.
        await stream.write(`id: ${after}\nevent: open\ndata: {}\n\n`);
        let checkedAtMs = Date.now();
        for await (const rows of events.follow(filter, after, c.req.raw.signal)) {
          if (stream.aborted) break;
          if (Date.now() - checkedAtMs > HEARTBEAT_MS) {
            await teams.authenticate(keyOf(c));
            await stream.write(":\n\n");
            checkedAtMs = Date.now();
          }
          for (const row of rows) {
            await stream.writeSSE({
              id: String(row.position),
              data: JSON.stringify(row.teamId ? listedForm(row) : adminView(row)),
            });
          }
        }
      } catch {
        // The client connects again, and that answer says what is wrong.
      } finally {
        count(-1);
      }
    });
  });

  return router;
}

function adminView({ id, type, at, data }: EventRow): Schemas["AdminEvent"] {
  return { id, type, timestamp: at.toISOString(), eventData: data };
}
