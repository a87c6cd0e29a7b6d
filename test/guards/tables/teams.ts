/** What stands between one team and another's sandboxes, templates and passwords. */
import { caughtBy, cut, never, swap } from "../guard.ts";

export default [
  caughtBy("api/teams", "gives another team, or no key, nothing", {
    "an unknown key is refused": swap(
      "api/teams/teams.ts",
      "if (!row) throw new ApiError(\"unauthenticated\"",
      "if (!row) return { teamId: \"\" }; void (\"\"",
    ),
    "key routes need an admin": cut("api/http/access.ts", "router.on(method, path, requireAdmin)"),
    "a sandbox is its team's": swap("api/sandboxes/context.ts", "row?.teamId !== teamId", "!row"),
    "sandboxes are listed by team": cut("api/sandboxes/queries.ts", "    ownedBy(teamId),\n"),
    "a private template is its team's": cut(
      "api/templates/catalogue.ts",
      "or(eq(templates.teamId, teamId), templates.public), ",
    ),
  }),
  caughtBy("api/teams", "a public template can be used but not changed", {
    "only its team changes a template": swap("api/templates/templates.ts", "template.teamId === teamId", "true"),
  }),
  caughtBy("builds/protocol", "an upload URL is good for one hash of one template", {
    "an upload URL is signed": cut(
      "api/builds/uploads.ts",
      "isSameSecret(token, uploadToken(secret, templateId, filesHash, expiresAtMs)) && ",
    ),
  }),
  caughtBy("builds/protocol", "what one team pulled with its password", {
    "a team reads no other's build cache": cut(
      "api/builds/cache.ts",
      "inArray(buildCache.teamId, [this.owner.teamId, EVERY_TEAM]),",
    ),
  }),
  caughtBy("images/unpack", "so it cannot poison the cache", {
    "a layer cannot poison the shared cache": never("vmm/sys/bytes.ts", "actual !== digest"),
  }),
  caughtBy("cluster/link.unit", "a caller is believed only", {
    "a node's word needs its secret": never(
      "api/cluster/link.ts",
      "!isSameSecret(secret, this.membership.self.linkSecret)",
    ),
  }),
  caughtBy("proxy/routing.unit", "traffic to a private sandbox without its token", {
    "the traffic token is compared": cut(
      "api/proxy/access.ts",
      " && isSameSecret(String(given), tokens.trafficAccessToken)",
    ),
  }),
  caughtBy("proxy/routing.unit", "only a caller who could use a sleeping sandbox wakes it", {
    "waking needs envd's token": swap("api/proxy/access.ts", "isSameSecret(String(given), accessToken)", "true"),
  }),
  caughtBy("proxy/routing.unit", "which is the host's alone", {
    "envd's control and tunnel ports are closed": cut("api/proxy/proxy.ts", "checkPortIsPublic(to);"),
  }),
];
