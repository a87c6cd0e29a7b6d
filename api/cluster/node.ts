import type { Logger } from "pino";
import type { Host } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Templates } from "../templates/templates.ts";
import type { Link } from "./link.ts";
import type { Membership } from "./membership.ts";
import type { Publisher } from "./store/publisher.ts";

/** This node of a shared cluster, as the cluster's own parts see it. */
export interface ThisNode {
  db: Database;
  host: Host;
  sandboxes: Sandboxes;
  templates: Templates;
  membership: Membership;
  link: Link;
  publisher: Publisher;
  nodeId: string;
  log: Logger;
}
