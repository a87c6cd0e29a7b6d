/** After a change, run `npm run generate`. A migration must leave a schema that the previous release still runs on. */
export * from "./api-keys.ts";
export * from "./builds.ts";
export * from "./egress.ts";
export * from "./events.ts";
export * from "./nodes.ts";
export * from "./sandboxes.ts";
export * from "./secrets.ts";
export * from "./snapshots.ts";
export * from "./teams.ts";
export * from "./templates.ts";
export * from "./volumes.ts";
