import pMap from "p-map";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Link, useSearchParams } from "wouter-preact";
import type { Schemas } from "../../../openapi/client.ts";
import { parsePairs, plural, size, stateOf } from "../format.ts";
import { Action, askToConfirm, Field, Form } from "../parts/actions.tsx";
import { Labels, Loaded, Page, SandboxLink, State, Table, Time } from "../parts/page.tsx";
import { usePage } from "../parts/paging.tsx";
import { askToCreate, kill, pause } from "../sandbox/lifecycle.tsx";
import { api } from "../session.ts";

const AT_ONCE = 4;
const STATES = {
  "running,paused": "Running or paused",
  "running": "Running",
  "paused": "Paused",
  "ended": "Ended",
  "running,paused,ended": "All",
};

/** The server filters and pages, so the screen costs the same with any number of sandboxes. */
export function Sandboxes(): JSX.Element {
  const [filter, setFilter] = useSearchParams();
  const [page, pager] = usePage(
    (paging) => api.GET("/v2/sandboxes", { params: { query: { ...queryOf(filter), ...paging } } }),
    [String(filter)],
  );
  const [ticked, setTicked] = useState(new Set<string>());
  useEffect(() => setTicked(new Set()), [String(filter)]);
  const live = page.data?.filter(({ state }) => state !== "ended") ?? [];
  const chosen = live.filter(({ sandboxID }) => ticked.has(sandboxID));
  const running = chosen.filter(({ state }) => state === "running");
  const confirmKill = (): void =>
    askToConfirm(
      "Kill",
      plural(chosen.length, "sandbox", "sandboxes"),
      "Their memory and their disks are lost.",
      () => forEach(chosen, kill),
    );
  const apply = (values: Record<string, string>): void => {
    parsePairs(values.metadata);
    setFilter(Object.entries(values).filter(([, value]) => value));
  };
  return (
    <Page title="Sandboxes" actions={<Action kind="primary" run={askToCreate}>New sandbox</Action>}>
      <div class="toolbar">
        <Form key={String(filter)} verb="Filter" run={apply}>
          <Field label="Search" name="search" type="search" defaultValue={filter.get("search") ?? ""} />
          <label>
            State
            <select name="state" onChange={(event) => event.currentTarget.form!.requestSubmit()}>
              {Object.entries(STATES).map(([value, name]) => (
                <option key={value} value={value} selected={value === filter.get("state")}>{name}</option>
              ))}
            </select>
          </label>
          <Field label="Template" name="template" defaultValue={filter.get("template") ?? ""} />
          <Field label="Metadata" name="metadata" placeholder="run=7" defaultValue={filter.get("metadata") ?? ""} />
        </Form>
      </div>
      <div class="toolbar">
        <Action
          disabled={live.length === 0}
          run={() => setTicked(new Set(chosen.length ? [] : live.map((row) => row.sandboxID)))}
        >
          {chosen.length ? `Deselect ${chosen.length}` : "Select all shown"}
        </Action>
        <Action disabled={running.length === 0} run={() => forEach(running, pause)}>Pause</Action>
        <Action disabled={chosen.length === 0} kind="danger" run={confirmKill}>Kill</Action>
        {pager}
      </div>
      <Loaded from={page}>
        {(rows) => (
          <Table
            rows={rows}
            empty="No sandbox matches."
            columns={{
              Select: ({ sandboxID: id, state }) =>
                state !== "ended" && (
                  <input
                    type="checkbox"
                    aria-label={`Select ${id}`}
                    checked={ticked.has(id)}
                    onChange={() => setTicked(ticked.symmetricDifference(new Set([id])))}
                  />
                ),
              Sandbox: ({ sandboxID }) => <SandboxLink id={sandboxID} />,
              State: (row) => <State of={stateOf(row)} />,
              Template: ({ alias, templateID }) => alias ?? templateID,
              Size: size,
              Metadata: ({ metadata }) => <Labels of={metadata} />,
              Started: ({ startedAt }) => <Time at={startedAt} />,
              Actions: ({ sandboxID }) => <Link href={`/sandboxes/${sandboxID}/tree`}>Tree</Link>,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function queryOf(
  filter: URLSearchParams,
): { state?: Schemas["SandboxStateList"]; search?: string; template?: string; metadata?: string } {
  const pairs = Object.entries(parsePairs(filter.get("metadata") ?? ""));
  return {
    state: filter.get("state")?.split(",") as Schemas["SandboxStateList"] | undefined,
    search: filter.get("search")?.trim() || undefined,
    template: filter.get("template")?.trim() || undefined,
    // Encoded twice, as the SDKs do.
    metadata: String(new URLSearchParams(pairs.map((pair) => pair.map(encodeURIComponent)))) || undefined,
  };
}

async function forEach(sandboxes: Schemas["ListedSandbox"][], act: (id: string) => Promise<unknown>): Promise<void> {
  await pMap(sandboxes, ({ sandboxID }) => act(sandboxID), { concurrency: AT_ONCE, stopOnError: false })
    .catch(({ errors }: AggregateError) => {
      throw new Error(`${errors.length} of ${sandboxes.length} failed: ${errors[0].message}`);
    });
}
