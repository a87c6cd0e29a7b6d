// The layout in docs/architecture.md, as rules. Type-only imports count.

/** Each subject may import those after it. */
const SUBJECTS = [
  "cluster",
  "collection",
  "monitoring",
  "sandboxes",
  "extension",
  "secrets",
  "volumes",
  "builds",
  "templates",
  "teams",
  "events",
];
const DOOR = ["vmm/index.ts", "vmm/sys/"];
const API_COMMON = ["api/errors.ts", "api/paging.ts", "api/db/", ...DOOR];
const ENVD_WIRE = ["envd/(wire|signature|code-interpreter/protocol).ts", "openapi/generated/[a-z]+_pb.ts"];
const CLUSTER_INTERFACE = "api/cluster/cluster.ts";

const startingWith = (paths) => `^(${paths.join("|")})`;
const folders = (subjects) => subjects.map((subject) => `api/${subject}/`);

function mayImport(folder, allowed) {
  const comment = `${folder} may import only ${allowed.join(", ") || "itself"}`;
  const to = {
    pathNot: [startingWith([folder, ...allowed]), "node_modules/", "^package.json"],
    dependencyTypesNot: ["core"],
  };
  return { name: "layout", comment, severity: "error", from: { path: `^${folder}` }, to };
}

function onlyFrom(name, imported, importers) {
  return { name, severity: "error", from: { pathNot: startingWith(importers) }, to: { path: imported } };
}

export default {
  forbidden: [
    { name: "no-cycle", severity: "error", from: {}, to: { circular: true } },
    {
      name: "no-cycle-of-folders",
      severity: "error",
      scope: "folder",
      from: { path: "^(vmm|envd)/[^/]+$" },
      to: { path: "^(vmm|envd)/[^/]+$", circular: true },
    },

    mayImport("openapi/", []),
    mayImport("envd/", ENVD_WIRE),
    mayImport("vmm/", ENVD_WIRE),
    mayImport("vmm/sys/", []),
    mayImport("api/db/", DOOR),
    ...SUBJECTS.map((subject, at) => mayImport(`api/${subject}/`, [...API_COMMON, ...folders(SUBJECTS.slice(at + 1))])),
    mayImport("api/proxy/", ["api/sandboxes/routing.ts", ...ENVD_WIRE, ...DOOR]),
    mayImport("api/http/", ["openapi/", CLUSTER_INTERFACE, ...API_COMMON, ...folders(SUBJECTS.slice(1))]),
    mayImport("api/console/", ["openapi/"]),
    mayImport("cli/", ["api/", "openapi/", "envd/wire.ts", ...DOOR]),

    onlyFrom("hono-only-in-http", "node_modules/(hono|@hono/zod-openapi)/", ["api/http/", "openapi/", "envd/"]),
    onlyFrom("sql-only-in-subjects", "node_modules/(drizzle-orm|postgres)/", [
      "api/db/",
      "api/paging.ts",
      ...folders(SUBJECTS),
    ]),
    onlyFrom("only-the-owner-writes-sandboxes", "^api/sandboxes/(rows|context).ts", ["api/sandboxes/"]),
    onlyFrom("nothing-imports-infra", "^infra/", ["infra/"]),
    onlyFrom("daemon-is-private", "^vmm/storage/daemon/", ["vmm/storage/daemon"]),
    {
      name: "http-has-only-the-rows-types",
      severity: "error",
      from: { path: "^api/http/" },
      to: { path: "^api/db/", dependencyTypesNot: ["type-only"] },
    },
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: "node_modules" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};
