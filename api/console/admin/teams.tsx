import type { JSX } from "preact";
import { navigate } from "wouter-preact/use-browser-location";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { bytes, MIB, optionalNumber } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Loaded, Table } from "../parts/page.tsx";
import { api, chooseTeam } from "../session.ts";

const QUOTAS: Record<keyof Schemas["Quotas"], string> = {
  sandboxes: "Running sandboxes",
  vcpus: "vCPUs",
  memoryMB: "Memory in MiB",
  storedBytes: "Stored bytes",
  timeoutSeconds: "Longest timeout in seconds",
  requestsPerSecond: "Requests a second",
};

export function Teams(): JSX.Element {
  const teams = useLoad(() => unwrap(api.GET("/teams")), [], { everyMs: 10_000 });
  const shown =
    (name: "sandboxes" | "vcpus" | "memoryMB" | "storedBytes", format: (count: number) => string = String) =>
    ({ use, quotas }: Schemas["TeamSummary"]): string =>
      format(use[name]) + (quotas[name] === undefined ? "" : ` of ${format(quotas[name])}`);
  return (
    <Loaded from={teams}>
      {(rows) => (
        <Table
          rows={rows}
          empty="There is no team."
          columns={{
            Team: ({ teamID }) => <button type="button" class="link" onClick={() => lookAt(teamID)}>{teamID}</button>,
            Running: shown("sandboxes"),
            Paused: ({ use }) => use.pausedSandboxes,
            vCPUs: shown("vcpus"),
            Memory: shown("memoryMB", (count) => bytes(count * MIB)),
            Stored: shown("storedBytes", bytes),
            Keys: ({ use }) => use.keys,
            Actions: (team) => (
              <>
                <Action run={() => askForQuotas(team)}>Quotas</Action>
                <Action kind="danger" run={() => askToDelete(team)}>Delete</Action>
              </>
            ),
          }}
        />
      )}
    </Loaded>
  );
}

function lookAt(team: string): void {
  navigate("/console/");
  chooseTeam(team);
}

function askForQuotas({ teamID, quotas }: Schemas["TeamSummary"]): void {
  ask({
    title: `Quotas of ${teamID}`,
    verb: "Save",
    body: Object.entries(QUOTAS).map(([name, label]) => (
      <Field
        key={name}
        {...{ name, label }}
        type="number"
        min={0}
        placeholder="No limit"
        defaultValue={String(quotas[name as keyof typeof QUOTAS] ?? "")}
      />
    )),
    run(values) {
      const body = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, optionalNumber(text)]));
      return unwrap(api.PUT("/teams/{teamID}/quotas", { params: { path: { teamID } }, body }));
    },
  });
}

function askToDelete({ teamID }: Schemas["TeamSummary"]): void {
  const consequence = "Its keys, sandboxes, templates, snapshots, volumes, secrets and webhooks are lost.";
  const run = (): Promise<unknown> => unwrap(api.DELETE("/teams/{teamID}", { params: { path: { teamID } } }));
  askToConfirm("Delete", `the team ${teamID}`, consequence, run);
}
