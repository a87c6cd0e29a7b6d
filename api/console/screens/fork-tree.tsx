import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { plural, stateOf } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action } from "../parts/actions.tsx";
import { Empty, Labels, Loaded, Page, SandboxLink, State } from "../parts/page.tsx";
import { Comparison } from "../sandbox/comparison.tsx";
import { edgeTo, layOut, type Member, NODE_HEIGHT_PX, NODE_WIDTH_PX, runningLeaves } from "../sandbox/family.ts";
import { create, LifecycleActions, pathOf } from "../sandbox/lifecycle.tsx";
import { api } from "../session.ts";

export function ForkTree({ id }: { id: string }): JSX.Element {
  const family = useLoad(() => unwrap(api.GET("/sandboxes/{sandboxID}/family", pathOf(id))), []);
  const counts = family.data && (
    <span class="dim">
      {plural(family.data.sandboxes.length, "sandbox", "sandboxes")}, {plural(family.data.snapshots.length, "snapshot")}
    </span>
  );
  return (
    <Page title="Fork tree" actions={counts}>
      <Loaded from={family}>
        {(family) => (
          <>
            <Tree family={family} firstId={id} />
            {!family.isWhole && <Empty>The family is too large to show whole. These are nearest to its root.</Empty>}
            <Comparison leaves={runningLeaves(family)} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Tree({ family, firstId }: { family: Schemas["Family"]; firstId: string }): JSX.Element {
  const { nodes, width, height } = useMemo(() => layOut(family), [family]);
  const [chosenId, choose] = useState(firstId);
  const chosen = nodes.find(({ id }) => id === chosenId) ?? nodes[0];
  return (
    <section class="card" aria-label="Family">
      <Chosen {...chosen.data} />
      <div class="tree">
        <div style={{ width, height }}>
          <svg {...{ width, height }} aria-hidden>
            <path d={nodes.map(edgeTo).join("")} />
            <path class="chosen" d={chosen.ancestors().map(edgeTo).join("")} />
          </svg>
          {nodes.map(({ x, y, data }) => (
            <button
              key={data.id}
              type="button"
              data-kind={data.snapshot ? "snapshot" : data.sandbox?.state ?? "ended"}
              aria-pressed={data === chosen.data}
              style={{ left: x, top: y, width: NODE_WIDTH_PX, height: NODE_HEIGHT_PX }}
              onClick={() => choose(data.id)}
            >
              <span class="id">{data.id}</span>
              <span>
                <State of={data.sandbox ? stateOf(data.sandbox) : data.snapshot ? "snapshot" : "forgotten"} />
                <Labels of={data.sandbox?.metadata} />
              </span>
            </button>
          ))}
        </div>
      </div>
    </section>
  );
}

function Chosen({ id, sandbox, snapshot }: Member): JSX.Element {
  return (
    <header>
      {sandbox ? <SandboxLink id={id} /> : <span class="id">{id}</span>}
      <span class="dim">{sandbox?.termination?.detail}</span>
      <div class="actions">
        {sandbox && <LifecycleActions key={id} of={sandbox} />}
        {snapshot && <Action run={() => create({ templateID: id })}>Start from it</Action>}
      </div>
    </header>
  );
}
