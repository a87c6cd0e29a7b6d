import type { Host } from "../../vmm/index.ts";
import type { NodeFacts } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { ChildLauncher } from "../sandboxes/peers.ts";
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

  constructor(private readonly host: Host, private readonly nodeId: string, private readonly facts: () => NodeFacts) {}

  get locator(): SandboxLocator {
    return this.#sandboxes.locator;
  }

  join(sandboxes: Sandboxes): Promise<void> {
    this.#sandboxes = sandboxes;
    return Promise.resolve();
  }

  childLauncher(): ChildLauncher {
    return (plan, manifest) => this.#sandboxes.launch(plan, manifest);
  }

  id(): Promise<string> {
    return Promise.resolve(this.nodeId);
  }

  nodes(): Promise<NodeState[]> {
    return Promise.resolve([{
      id: this.nodeId,
      status: "ready",
      report: hostReport(this.host, this.#sandboxes, this.facts()),
    }]);
  }

  serve = nothing;
  withdraw = nothing;
  detach = nothing;
  stop = nothing;
  prepareToStart = nothing;
  toBestNode = nothing;
  toOwner = nothing;
  toNode = nothing;
  linkTo = nothing;
  toOwners = (): Promise<Response[]> => Promise.resolve([]);
  callerOf = (): undefined => undefined;
  isFromPeer = (): boolean => false;
  startChild = refuse;
  drain = refuse;
  undrain = refuse;
}
