import type { JSX } from "preact";
import { unwrap } from "../../../openapi/client.ts";
import { Keys } from "../admin/keys.tsx";
import { Nodes } from "../admin/nodes.tsx";
import { Storage } from "../admin/storage.tsx";
import { Teams } from "../admin/teams.tsx";
import { useLoad } from "../live.ts";
import { Loaded, Page, Table, Tabs, Time } from "../parts/page.tsx";
import { api } from "../session.ts";

export function Admin({ tab }: { tab?: string }): JSX.Element {
  const tabs = { Nodes: <Nodes />, Teams: <Teams />, Keys: <Keys />, Storage: <Storage />, Actions: <Actions /> };
  return (
    <Page title="Admin">
      <Tabs base="/admin" current={tab} of={tabs} />
    </Page>
  );
}

function Actions(): JSX.Element {
  const events = useLoad(() => unwrap(api.GET("/events/admin", { params: { query: { limit: 100 } } })), []);
  return (
    <Loaded from={events}>
      {(rows) => (
        <Table
          rows={rows}
          empty="No admin has changed anything."
          columns={{
            "Time": ({ timestamp }) => <Time at={timestamp} />,
            "Action": ({ eventData }) => eventData.message,
            "By key": ({ eventData }) => eventData.key_name,
          }}
        />
      )}
    </Loaded>
  );
}
