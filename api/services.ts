import type { Logger } from "pino";
import type { Host } from "../vmm/host.ts";
import type { Builder } from "./builds/builder.ts";
import type { Cluster } from "./cluster/cluster.ts";
import type { Database } from "./db/database.ts";
import type { Telemetry } from "./telemetry.ts";

/** All that the API works with. What is recorded is in `db` and what is alive is in `host`; the API keeps nothing. */
export interface Services {
  db: Database;
  host: Host;
  builder: Builder;
  /** Absent for a server on its own. */
  cluster?: Cluster;
  log: Logger;
  telemetry: Telemetry;
  nodeId: string;
  /** Sandboxes are reached at `<port>-<id>.<domain>`. */
  domain: string;
  /** The operator's key: an admin of the default team, which works without the database. */
  rootKey: string;
}
