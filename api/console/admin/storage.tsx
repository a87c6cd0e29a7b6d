import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { bytes } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action, askToConfirm } from "../parts/actions.tsx";
import { Card, Loaded, Table } from "../parts/page.tsx";
import { Bars } from "../parts/plot.tsx";
import { api } from "../session.ts";

export function Storage(): JSX.Element {
  const [freed, setFreed] = useState<Schemas["GarbageCollection"]>();
  // Measuring reads every manifest, which is too much for each event.
  const report = useLoad(() => unwrap(api.GET("/storage")), [freed], { isOnce: true });
  const prune = async (): Promise<void> => setFreed(await unwrap(api.DELETE("/build-cache")));
  return (
    <>
      <div class="toolbar">
        <Action run={async () => setFreed(await unwrap(api.POST("/gc")))}>Collect garbage</Action>
        <Action
          kind="danger"
          run={() => askToConfirm("Prune", "the build cache", "Builds will redo their steps.", prune)}
        >
          Prune build cache
        </Action>
        <span class="dim" role="status">{freed && `Freed ${bytes(freed.bytesFreed)}.`}</span>
      </div>
      <Loaded from={report}>
        {({ totalBytes, kinds, largest }) => (
          <>
            <Card title={`${bytes(totalBytes)} in all`}>
              <Bars of={Object.fromEntries(kinds.map((use) => [use.kind, use.bytes]))} format={bytes} />
            </Card>
            <Card title="Largest">
              <Table
                rows={largest}
                empty="Nothing is stored."
                columns={{
                  "Name": ({ name, id }) => name ?? id,
                  "Kind": ({ kind }) => kind.replaceAll("_", " "),
                  "Team": ({ team }) => team,
                  "Size": (item) => bytes(item.bytes),
                  "Deleting it frees": ({ freeableBytes }) => bytes(freeableBytes),
                }}
              />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
