import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { VolumeRow } from "../../db/schema/index.ts";
import { newToken } from "../../volumes/tokens.ts";
import type { Volumes } from "../../volumes/volumes.ts";
import { itemsOf, newRouter, type Router } from "../router.ts";

export function volumeRoutes(volumes: Volumes, domain: string): Router {
  const router = newRouter();

  router.openapi(routes.createVolumeRoute, async (c) => {
    const row = await volumes.create(c.var.caller, c.req.valid("json"));
    return c.json(connectionView(row, domain), 201);
  });

  router.openapi(routes.listVolumesRoute, async (c) => {
    return c.json(itemsOf(c, await volumes.list(c.var.caller.teamId, c.req.valid("query"))).map(volumeView), 200);
  });

  router.openapi(routes.getVolumeRoute, async (c) => {
    const row = await volumes.get(c.var.caller.teamId, c.req.valid("param").volumeID);
    return c.json(connectionView(row, domain), 200);
  });

  router.openapi(routes.deleteVolumeRoute, async (c) => {
    await volumes.delete(c.var.caller.teamId, c.req.valid("param").volumeID);
    return c.body(null, 204);
  });

  return router;
}

function volumeView({ id, name, mode, sizeMb, createdAt }: VolumeRow): Schemas["Volume"] {
  return { volumeID: id, name, mode, status: "ready", sizeMB: sizeMb, createdAt: createdAt.toISOString() };
}

/** Without `domain`, an SDK might send the token to E2B's cloud. */
function connectionView(row: VolumeRow, domain: string): Schemas["VolumeAndToken"] {
  return { ...volumeView(row), token: row.mode === "shared" ? newToken(row) : "", domain };
}
