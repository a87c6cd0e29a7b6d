import type { FunctionComponent, JSX } from "preact";
import { Link } from "wouter-preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { stateOf } from "../format.ts";
import { useLoad } from "../live.ts";
import { Empty, Loaded, Page, Tabs } from "../parts/page.tsx";
import { Files } from "../sandbox/files.tsx";
import { Egress, Events, Snapshots } from "../sandbox/history.tsx";
import { LifecycleActions } from "../sandbox/lifecycle.tsx";
import { Processes } from "../sandbox/processes.tsx";
import { Summary } from "../sandbox/summary.tsx";
import { Terminal } from "../sandbox/terminal.tsx";
import { api } from "../session.ts";

export function Sandbox({ id, tab }: { id: string; tab?: string }): JSX.Element {
  const params = { path: { sandboxID: id }, query: { includeEnded: true } };
  const found = useLoad(() => unwrap(api.GET("/sandboxes/{sandboxID}", { params })), []);
  const actions = found.data && (
    <>
      <Link class="button" href={`/sandboxes/${id}/tree`}>Fork tree</Link>
      <LifecycleActions of={found.data} />
    </>
  );
  return (
    <Page title={id} state={found.data && stateOf(found.data)} actions={actions}>
      <Loaded from={found}>
        {(sandbox) => {
          const ifRunning = (Tab: FunctionComponent<{ sandbox: Schemas["SandboxDetail"] }>): JSX.Element =>
            sandbox.state === "running" ? <Tab sandbox={sandbox} /> : <Empty>The sandbox is not running.</Empty>;
          return (
            <Tabs
              base={`/sandboxes/${id}`}
              current={tab}
              of={{
                Summary: <Summary sandbox={sandbox} />,
                Terminal: ifRunning(Terminal),
                Files: ifRunning(Files),
                Processes: ifRunning(Processes),
                Snapshots: <Snapshots sandbox={sandbox} />,
                Events: <Events sandboxID={id} />,
                Egress: <Egress sandboxID={id} />,
              }}
            />
          );
        }}
      </Loaded>
    </Page>
  );
}
