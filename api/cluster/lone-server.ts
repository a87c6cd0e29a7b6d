import type { Host, Manifest } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Plan } from "../sandboxes/peers.ts";
import type { SandboxLocator } from "../sandboxes/routing.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Cluster, NodeState } from "./cluster.ts";
import { hostReport } from "./report.ts";

const nothing = (): Promise<undefined> => Promise.resolve(undefined);

function refuse(): never {
  throw new ApiError("conflict", "This server is not in a cluster, so its sandboxes have nowhere to go");
}

/** A server on its own: it holds no lease, and every sandbox and every request is its own. */
export class LoneServer implements Cluster {
  readonly isShared = false;
  readonly isFirst = true;
  #sandboxes!: Sandboxes;

  constructor(private readonly host: Host, private readonly nodeId: string) {}

  get locator(): SandboxLocator {
    return this.#sandboxes.locator;
  }

  join(sandboxes: Sandboxes): Promise<void> {
    this.#sandboxes = sandboxes;
    return Promise.resolve();
  }

  childLauncher(plan: Plan, manifest: Manifest): () => Promise<SandboxRow> {
    return () => this.#sandboxes.launch(plan, manifest);
  }

  nodes(): Promise<NodeState[]> {
    return Promise.resolve([{ id: this.nodeId, status: "ready", report: hostReport(this.host, this.#sandboxes) }]);
  }

  serve = nothing;
  withdraw = nothing;
  detach = nothing;
  stop = nothing;
  prepareToStart = nothing;
  toBestNode = nothing;
  toOwner = nothing;
  toNode = nothing;
  toOwners = (): Promise<Response[]> => Promise.resolve([]);
  callerOf = (): undefined => undefined;
  startChild = refuse;
  drain = refuse;
  undrain = refuse;
}
