import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { bytes, MIB, milliseconds } from "../format.ts";
import { type Loading, useLoad } from "../live.ts";
import { Action } from "../parts/actions.tsx";
import { Card, Empty, Loaded, Page } from "../parts/page.tsx";
import { Bars, Plot } from "../parts/plot.tsx";
import { askToCreate, createAndOpen } from "../sandbox/lifecycle.tsx";
import { api } from "../session.ts";

const MAX_SAMPLES = 1200;

type Sample = Schemas["Overview"] & { atMs: number };

/** The server keeps no history of these figures, so it is gathered from when the console opens. Never empty. */
export function useSamples(): Loading<Sample[]> {
  let samples: Sample[] = [];
  const load = async (): Promise<Sample[]> =>
    samples = [...samples.slice(-MAX_SAMPLES), { ...await unwrap(api.GET("/overview")), atMs: Date.now() }];
  return useLoad(load, [], { everyMs: 3000 });
}

export function Overview({ samples }: { samples: Sample[] }): JSX.Element {
  const now = samples.at(-1)!;
  const endings = Object.fromEntries(Object.entries(now.endings).filter(([, count]) => count > 0));
  const hasEndings = Object.keys(endings).length > 0;
  if (!hasEndings && now.running + now.asleep + now.paused + now.queued === 0) return <Welcome />;
  const figures = {
    Running: now.running,
    Asleep: now.asleep,
    Paused: now.paused,
    Queued: now.queued,
    vCPUs: now.vcpus,
    Memory: bytes(now.memoryMB * MIB),
    Stored: now.storedBytes === undefined ? "–" : bytes(now.storedBytes),
  };
  const plot = { samples, timeMs: ({ atMs }: Sample) => atMs };
  const counts = { running: (at: Sample) => at.running + at.asleep, paused: (at: Sample) => at.paused };
  return (
    <Page title="Overview" actions={<Action kind="primary" run={askToCreate}>New sandbox</Action>}>
      <dl class="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <div class="cards">
        <Card title="Sandboxes">
          <Plot {...plot} series={{ ...counts, queued: (at) => at.queued }} />
        </Card>
        <Card title="Create times">
          <CreateTimes />
        </Card>
        <Card title="Memory">
          <Plot {...plot} series={{ promised: (at) => at.memoryMB * MIB }} format={bytes} />
        </Card>
        <Card title="Disk">
          <Plot {...plot} series={{ stored: (at) => at.storedBytes ?? 0 }} format={bytes} />
        </Card>
      </div>
      <Card title="How sandboxes ended in the last day" actions={<Link href="/sandboxes?state=ended">List them</Link>}>
        {hasEndings ? <Bars of={endings} /> : <Empty>None has ended.</Empty>}
      </Card>
    </Page>
  );
}

function CreateTimes(): JSX.Element {
  const creates = useLoad(async () => {
    const params = { query: { types: ["sandbox.lifecycle.created" as const], limit: 100 } };
    return (await unwrap(api.GET("/events/sandboxes", { params }))).reverse();
  }, []);
  const create = ({ eventData }: Schemas["SandboxEvent"]): number =>
    Object.values(eventData.phases_ms ?? {}).reduce((sum, ms) => sum + ms, 0);
  return (
    <Loaded from={creates}>
      {(samples) => (
        <Plot
          samples={samples}
          timeMs={(at) => Date.parse(at.timestamp)}
          series={{ create }}
          format={milliseconds}
          hasPointsOnly
        />
      )}
    </Loaded>
  );
}

const SNIPPET = `from e2b import Sandbox

sandbox = Sandbox.create()
print(sandbox.commands.run("uname -a").stdout)
children = sandbox.fork(count=4)`;

function Welcome(): JSX.Element {
  const urls = ["API", "SANDBOX", "VOLUME_API"].map((name) => `export E2B_${name}_URL=${location.origin}\n`);
  const start = <Action kind="primary" run={() => createAndOpen({ templateID: "base" })}>Start a sandbox</Action>;
  return (
    <Page title="No sandboxes yet" actions={start}>
      <Card title="Point an E2B SDK at this server">
        <pre tabIndex={0}>{urls}export E2B_API_KEY=your-key</pre>
      </Card>
      <Card title="Then create one, and fork it">
        <pre tabIndex={0}>{SNIPPET}</pre>
      </Card>
    </Page>
  );
}
