import type { JSX } from "preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { bytes, MIB, milliseconds, size } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action } from "../parts/actions.tsx";
import { Card, Empty, Facts, Labels, Loaded, SandboxLink, Time } from "../parts/page.tsx";
import { Bars, Plot } from "../parts/plot.tsx";
import { api } from "../session.ts";
import { askToCreate } from "./lifecycle.tsx";

const PHASES = ["lookup", "queue", "berth", "storage", "load", "handshake", "resize", "mount", "commit"];

export function Summary({ sandbox }: { sandbox: Schemas["SandboxDetail"] }): JSX.Element {
  const { sandboxID, parentSandboxID, termination, state } = sandbox;
  const facts = {
    "Template": sandbox.alias ?? sandbox.templateID,
    "Size": `${size(sandbox)}, ${bytes(sandbox.diskSizeMB * MIB)} disk`,
    "Node": sandbox.nodeID,
    "Parent": parentSandboxID && <SandboxLink id={parentSandboxID} />,
    "Started": <Time at={sandbox.startedAt} />,
    [sandbox.lifecycle?.onTimeout === "pause" ? "Pauses" : "Ends"]: state === "running" && <Time at={sandbox.endAt} />,
    "Expires": sandbox.expiresAt && <Time at={sandbox.expiresAt} />,
    "Volumes": sandbox.volumeMounts?.map(({ name, path }) => `${name} at ${path}`).join(", "),
    "Metadata": Object.keys(sandbox.metadata ?? {}).length > 0 && <Labels of={sandbox.metadata} />,
  };
  return (
    <>
      {termination && <Ending of={termination} />}
      <div class="cards">
        <Card title="Details">
          <Facts of={facts} />
        </Card>
        <Card title="Where its start's time went">
          <Phases sandboxID={sandboxID} />
        </Card>
      </div>
      <Usage sandboxID={sandboxID} />
    </>
  );
}

function Ending({ of: { reason, detail, endedAt, snapshotID } }: { of: Schemas["SandboxTermination"] }): JSX.Element {
  const restore = snapshotID && <Action run={() => askToCreate(snapshotID)}>Start from its last pause</Action>;
  return (
    <Card title="Why it ended" actions={restore}>
      <Facts of={{ Reason: reason.replaceAll("_", " "), Time: <Time at={endedAt} />, Detail: detail }} />
    </Card>
  );
}

function Phases({ sandboxID }: { sandboxID: string }): JSX.Element {
  const types: Schemas["EventType"][] = ["sandbox.lifecycle.created", "sandbox.lifecycle.resumed"];
  const params = { path: { sandboxID }, query: { types, limit: 1 } };
  const starts = useLoad(() => unwrap(api.GET("/events/sandboxes/{sandboxID}", { params })), []);
  return (
    <Loaded from={starts}>
      {([start]) =>
        start?.eventData.phases_ms
          ? <Bars of={inOrder(start.eventData.phases_ms)} format={milliseconds} />
          : <Empty>Its start is no longer on record.</Empty>}
    </Loaded>
  );
}

function inOrder(phasesMs: Record<string, number>): Record<string, number> {
  return Object.fromEntries(Object.entries(phasesMs).sort(([a], [b]) => PHASES.indexOf(a) - PHASES.indexOf(b)));
}

function Usage({ sandboxID }: { sandboxID: string }): JSX.Element {
  const params = { path: { sandboxID }, query: { includeEnded: true } };
  const metrics = useLoad(() => unwrap(api.GET("/sandboxes/{sandboxID}/metrics", { params })), [], { everyMs: 5000 });
  const timeMs = ({ timestamp }: Schemas["SandboxMetric"]): number => Date.parse(timestamp);
  return (
    <Loaded from={metrics}>
      {(samples) => (
        <div class="cards">
          <Card title="CPU">
            <Plot
              {...{ samples, timeMs }}
              series={{ used: (at) => at.cpuUsedPct }}
              format={(n) => `${Math.round(n)}%`}
            />
          </Card>
          <Card title="Memory">
            <Plot
              {...{ samples, timeMs }}
              series={{ used: (at) => at.memUsed, cache: (at) => at.memCache }}
              format={bytes}
            />
          </Card>
        </div>
      )}
    </Loaded>
  );
}
