import type { JSX } from "preact";
import { unwrap } from "../../../openapi/client.ts";
import { bytes } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action, askToConfirm } from "../parts/actions.tsx";
import { Loaded, State, Table } from "../parts/page.tsx";
import { api } from "../session.ts";

export function Nodes(): JSX.Element {
  const nodes = useLoad(() => unwrap(api.GET("/nodes")), [], { everyMs: 5000 });
  return (
    <Loaded from={nodes}>
      {(rows) => (
        <Table
          rows={rows}
          empty="No node has reported."
          columns={{
            "Node": ({ id }) => <span class="id">{id}</span>,
            "State": ({ status }) => <State of={status} />,
            "Runs": ({ version, hypervisor }) => `${version} on ${hypervisor}`,
            "Sandboxes": ({ sandboxCount }) => sandboxCount,
            "vCPUs promised": ({ metrics }) => `${metrics.allocatedCPU} of ${metrics.cpuCount}`,
            "Memory promised": ({ metrics }) =>
              `${bytes(metrics.allocatedMemoryBytes)} of ${bytes(metrics.memoryTotalBytes)}`,
            "Actions": ({ id, status }) =>
              status === "draining"
                ? <Action run={() => unwrap(api.DELETE("/nodes/{nodeID}/drain", pathOf(id)))}>Undrain</Action>
                : <Action kind="danger" run={() => askToDrain(id)}>Drain</Action>,
          }}
        />
      )}
    </Loaded>
  );
}

function pathOf(nodeID: string): { params: { path: { nodeID: string } } } {
  return { params: { path: { nodeID } } };
}

function askToDrain(id: string): void {
  const consequence = "It takes no new sandbox. Its own move to other nodes, or are paused where none has room.";
  askToConfirm("Drain", id, consequence, () => unwrap(api.POST("/nodes/{nodeID}/drain", pathOf(id))));
}
