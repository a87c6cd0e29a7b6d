/** What the server has on record about a sandbox. */
import type { JSX } from "preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { useLoad } from "../live.ts";
import { Action } from "../parts/actions.tsx";
import { Card, Empty, Loaded, SandboxLink, State, Table, Time } from "../parts/page.tsx";
import { api } from "../session.ts";
import { askToCreate, askToRollBack, pathOf } from "./lifecycle.tsx";

export function Events({ sandboxID }: { sandboxID: string }): JSX.Element {
  const params = { path: { sandboxID }, query: { limit: 100 } };
  const events = useLoad(() => unwrap(api.GET("/events/sandboxes/{sandboxID}", { params })), []);
  const newest = { ...params, query: { limit: 100, direction: "backward" as const } };
  const log = useLoad(() => unwrap(api.GET("/v2/sandboxes/{sandboxID}/logs", { params: newest })), []);
  return (
    <>
      <Card title="Events">
        <Loaded from={events}>
          {(rows) => (
            <Table
              rows={rows}
              empty="Its events are no longer on record."
              columns={{
                "Time": ({ timestamp }) => <Time at={timestamp} />,
                "Change": ({ eventData }) => eventData.change.replaceAll("_", " "),
                "Detail": ({ eventData }) => eventData.message,
                "By key": ({ eventData }) => eventData.key_name,
              }}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Log">
        <Loaded from={log}>
          {({ logs }) => (
            <Table
              rows={logs}
              empty="The log is empty."
              columns={{
                Time: ({ timestamp }) => <Time at={timestamp} />,
                Level: ({ level }) => level,
                Message: ({ message }) => message,
              }}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

export function Egress({ sandboxID }: { sandboxID: string }): JSX.Element {
  const load = (): Promise<Schemas["EgressRecord"]> =>
    unwrap(api.GET("/sandboxes/{sandboxID}/egress", pathOf(sandboxID)));
  return (
    <Loaded from={useLoad(load, [], { everyMs: 5000 })}>
      {({ entries, isFull }) => (
        <>
          <Table
            rows={entries}
            empty="It has not tried to reach anything."
            columns={{
              Destination: ({ host, port }) => <code>{port ? `${host}:${port}` : host}</code>,
              Kind: ({ kind, header }) => header ? `${kind} ${header}` : kind,
              Outcome: ({ allowed }) => <State of={allowed ? "allowed" : "denied"} />,
              Rule: ({ rule, detail }) => detail ?? rule,
              Times: ({ count }) => count,
              Last: ({ lastAt }) => <Time at={lastAt} />,
            }}
          />
          {isFull && <Empty>The record is full, so new destinations are left out.</Empty>}
        </>
      )}
    </Loaded>
  );
}

/** Its own and its ancestors', which are those that it can go back to. */
export function Snapshots({ sandbox: { sandboxID, state } }: { sandbox: Schemas["SandboxDetail"] }): JSX.Element {
  const found = useLoad(async () => {
    const { sandboxes, snapshots } = await unwrap(api.GET("/sandboxes/{sandboxID}/family", pathOf(sandboxID)));
    const sources = new Map(sandboxes.map((member) => [member.sandboxID, member.sourceSandboxID]));
    const line = new Set<string | undefined>();
    for (let id: string | undefined = sandboxID; id; id = sources.get(id)) line.add(id);
    return snapshots.filter((snapshot) => line.has(snapshot.sandboxID)).reverse();
  }, []);
  return (
    <Loaded from={found}>
      {(rows) => (
        <Table
          rows={rows}
          empty="Neither it nor an ancestor has a snapshot."
          columns={{
            Snapshot: ({ snapshotID }) => <code>{snapshotID}</code>,
            Of: (snapshot) => <SandboxLink id={snapshot.sandboxID!} />,
            Taken: ({ createdAt }) => <Time at={createdAt} />,
            Actions: ({ snapshotID }) => (
              <>
                <Action run={() => askToCreate(snapshotID)}>Start</Action>
                {state !== "ended" && (
                  <Action kind="danger" run={() => askToRollBack(sandboxID, snapshotID)}>Roll back</Action>
                )}
              </>
            ),
          }}
        />
      )}
    </Loaded>
  );
}
