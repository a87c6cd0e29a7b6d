import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import type { SecretRow } from "../../db/schema/index.ts";
import type { Events } from "../../events/events.ts";
import { TOKEN_ALGORITHM } from "../../secrets/identity.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import { itemsOf, newRouter, type Router } from "../router.ts";

export function secretRoutes(secrets: Secrets, events: Events): Router {
  const router = newRouter();
  router.use("/secrets/*", (c, next) => {
    c.header("Cache-Control", "no-store");
    return next();
  });

  router.openapi(routes.createSecretRoute, async (c) => {
    const idempotencyKey = c.req.valid("header")["Idempotency-Key"];
    return c.json(secretView(await secrets.create(c.var.caller.teamId, c.req.valid("json"), idempotencyKey)), 201);
  });

  router.openapi(routes.listSecretsRoute, async (c) => {
    const { includePlaceholder, ...page } = c.req.valid("query");
    const rows = itemsOf(c, await secrets.list(c.var.caller.teamId, page));
    return c.json(rows.map((row) => secretView(row, includePlaceholder === "true")), 200);
  });

  router.openapi(routes.getSecretRoute, async (c) => {
    const row = await secrets.get(c.var.caller.teamId, c.req.valid("param").secretID);
    return c.json(secretView(row, c.req.valid("query").includePlaceholder === "true"), 200);
  });

  router.openapi(routes.updateSecretRoute, async (c) => {
    const row = await secrets.update(c.var.caller.teamId, c.req.valid("param").secretID, c.req.valid("json"));
    return c.json(secretView(row, false), 200);
  });

  router.openapi(routes.deleteSecretRoute, async (c) => {
    await secrets.delete(c.var.caller.teamId, c.req.valid("param").secretID);
    return c.body(null, 204);
  });

  router.openapi(routes.rotateSecretKeyRoute, async (c) => {
    const reencrypted = await secrets.rotateKey();
    await events.recordAdminAction("secret_key.rotated", { message: "Rotated the key of secrets" });
    return c.json({ reencrypted }, 200);
  });

  return router;
}

/** What a site needs to check a sandbox's identity token. */
export function discoveryRoutes(secrets: Pick<Secrets, "identity">): Router {
  const router = newRouter();

  router.openapi(routes.getOpenIdConfigurationRoute, (c) =>
    c.json({
      issuer: secrets.identity.issuer,
      jwks_uri: secrets.identity.issuer + routes.getSigningKeysRoute.path,
      response_types_supported: ["id_token"],
      subject_types_supported: ["public"],
      id_token_signing_alg_values_supported: [TOKEN_ALGORITHM],
    }, 200));

  router.openapi(
    routes.getSigningKeysRoute,
    async (c) => c.json({ keys: [{ ...await secrets.identity.publicKey() }] }, 200),
  );

  return router;
}

function secretView(row: SecretRow, includePlaceholder = true): Schemas["Secret"] {
  const { id, name, randomName, version, metadata, createdAt, updatedAt } = row;
  return {
    secretID: id,
    name,
    currentVersion: version,
    metadata,
    createdAt: createdAt.toISOString(),
    updatedAt: updatedAt.toISOString(),
    placeholder: includePlaceholder ? `\${e2b.secrets.${randomName ? `v2.${randomName}` : name}}` : undefined,
    randomizedPlaceholder: randomName !== null,
  };
}
