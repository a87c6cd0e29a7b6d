/** Keys, and what a team owns. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const AUTH = "api/auth.ts";
const ADMIN = "api/routes/admin.ts";
const BUILDS = "api/routes/builds.ts";
const UPLOADS = "api/builds/uploads.ts";
const CATALOGUE = "api/templates/catalogue.ts";

const ownOrPublic = cut(CATALOGUE, "or(eq(templates.teamId, teamId), templates.public), ");
const namedWithinTeam = cut(CATALOGUE, ", inArray(templates.teamId, owners)");

export default [
  caughtBy("api/teams", "gives another team, or no key, nothing", {
    "an unknown key is refused": swap(AUTH, "if (!caller) throw", "if (!caller) return { teamId: \"\" }; if (0) throw"),
    "key routes need an admin": cut(ADMIN, "\"/api-keys/*\", "),
    "collection and metrics need an admin": cut(ADMIN, ", \"/gc\", \"/metrics\""),
    "node routes need an admin": cut("api/routes/nodes.ts", "requireAdmin(c.var.caller);"),
    "a sandbox is its team's": swap("api/sandboxes/rows.ts", "row?.teamId !== teamId", "!row"),
    "only its team pauses a running sandbox": swap(
      "api/sandboxes/pause.ts",
      "resident?.tenant === key.teamId",
      "resident",
    ),
    "sandboxes are listed by team": cut("api/sandboxes/list.ts", "eq(sandboxes.teamId, teamId),"),
    "metrics are listed by team": cut("api/routes/insight.ts", "eq(sandboxes.teamId, c.var.caller.teamId), "),
    "snapshots are listed by team": cut("api/routes/captures.ts", "eq(templates.teamId, teamId),"),
    "templates are listed by team": cut(
      "api/routes/templates.ts",
      "inArray(templates.teamId, [teamId, BUILT_IN_TEAM]), ",
    ),
    "a private template is its team's": ownOrPublic,
  }),
  caughtBy("api/teams", "through something of its own", {
    "a build is its template's": cut("api/builds/records.ts", "eq(builds.templateId, templateId), "),
    "a name is given only within the team": never("api/templates/names.ts", "ref.team !== teamId"),
    "an Idempotency-Key is its team's": cut("api/sandboxes/create.ts", "eq(sandboxes.teamId, teamId), "),
  }),
  caughtBy("api/teams", "the template that one team has of an image", {
    "an image's template is its team's": [ownOrPublic, namedWithinTeam],
  }),
  caughtBy("api/teams", "a public template can be used but not changed", {
    "only its team changes a template": swap(CATALOGUE, "template.teamId === teamId", "true"),
    "a public template captures no bare name": namedWithinTeam,
  }),
  caughtBy("api/teams", "keys are stored hashed", {
    "keys are stored hashed": [
      swap(ADMIN, "hash: hashApiKey(key)", "hash: key"),
      swap(AUTH, "eq(apiKeys.hash, hash)", "eq(apiKeys.hash, key)"),
    ],
    "a revoked key is dead": swap(ADMIN, "db.delete(apiKeys)", "db.update(apiKeys).set({ name: \"revoked\" })"),
  }),
  caughtBy("builds/protocol", "an upload URL is good for one hash of one template", {
    "an upload is its team's": swap(UPLOADS, "[teamId, filesHash]", "[filesHash]"),
    "an upload URL is signed": cut(UPLOADS, " && timingSafeEqual(given, expected)"),
    "an upload URL expires": cut(UPLOADS, " && expiresAtMs > Date.now()"),
  }),
  caughtBy("builds/protocol", "another team can do nothing with a build", {
    "a public template's builds are its team's": swap(
      BUILDS,
      "await ownTemplate(db, c.var.caller.teamId, c.req.param(\"templateID\")!)",
      "await (await import(\"../templates/catalogue.ts\"))"
        + ".visibleTemplate(db, c.var.caller.teamId, c.req.param(\"templateID\")!)",
    ),
  }),
  caughtBy("builds/protocol", "are an admin's alone", {
    "images on the server's disk need an admin": never("api/builds/image-source.ts", "!caller.admin"),
    "pushes to private registries need an admin": never("api/builds/push.ts", "!admin"),
  }),
  caughtBy("builds/protocol", "what one team pulled with its password", {
    "a pull with a password fills the team's cache": swap("api/builds/image-source.ts", "login ? caller", "0 ? caller"),
    "a team reads no other's cache": cut(
      "api/builds/cache.ts",
      "inArray(buildCache.teamId, [this.owner.teamId, EVERY_TEAM]),",
    ),
  }),
  caughtBy("images/unpack", "so it cannot poison the cache", {
    "a layer cannot poison the shared cache": never("vmm/images/bytes.ts", "actual !== digest"),
  }),
  caughtBy("cluster/link", "a caller is believed only", {
    "a node's word needs its secret": never("api/cluster/link.ts", "!timingSafeEqual(given, expected)"),
    "only a node names a caller": cut("api/cluster/link.ts", "this.hopsOf(headers) > 0 && "),
  }),
  caughtBy("cluster/link", "takes no client's key", {
    "only a node starts a fork's child": never("api/cluster/forks.ts", "link.hopsOf(c.req.header()) === 0"),
  }),
];
