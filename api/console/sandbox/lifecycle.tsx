/** What can be done to a sandbox, from any screen. */
import type { JSX } from "preact";
import { navigate } from "wouter-preact/use-browser-location";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { optionalNumber, parsePairs } from "../format.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { api } from "../session.ts";

const DEFAULT_MINUTES = 60;

export function pathOf(sandboxID: string): { params: { path: { sandboxID: string } } } {
  return { params: { path: { sandboxID } } };
}

export function create(body: Schemas["NewSandboxV2"]): Promise<Schemas["Sandbox"]> {
  return unwrap(api.POST("/v2/sandboxes", { body: { timeout: DEFAULT_MINUTES * 60, ...body } }));
}

export async function createAndOpen(body: Schemas["NewSandboxV2"]): Promise<void> {
  navigate(`/console/sandboxes/${(await create(body)).sandboxID}`);
}

export function pause(id: string): Promise<unknown> {
  return unwrap(api.POST("/sandboxes/{sandboxID}/pause", { ...pathOf(id), body: {} }));
}

export function kill(id: string): Promise<unknown> {
  return unwrap(api.DELETE("/sandboxes/{sandboxID}", pathOf(id)));
}

function resume(id: string): Promise<unknown> {
  return unwrap(
    api.POST("/v2/sandboxes/{sandboxID}/connect", { ...pathOf(id), body: { timeout: DEFAULT_MINUTES * 60 } }),
  );
}

export function askToCreate(template = "base"): void {
  ask({
    title: "New sandbox",
    verb: "Create",
    body: (
      <>
        <Field label="Template or snapshot" name="templateID" defaultValue={template} required />
        <Minutes />
        <Field label="vCPUs" name="cpus" type="number" min={1} placeholder="The template's" />
        <Field label="Memory in MiB" name="memory" type="number" min={128} placeholder="The template's" />
        <Field label="Metadata" name="metadata" placeholder="run=7, task=lint" />
      </>
    ),
    run: ({ templateID, minutes, cpus, memory, metadata }) =>
      createAndOpen({
        templateID: templateID.trim(),
        timeout: Number(minutes) * 60,
        cpuCount: optionalNumber(cpus),
        memoryMB: optionalNumber(memory),
        metadata: parsePairs(metadata),
      }),
  });
}

export function askToRollBack(id: string, snapshotID: string): void {
  const run = (): Promise<unknown> =>
    unwrap(api.POST("/sandboxes/{sandboxID}/rollback", { ...pathOf(id), body: { snapshotID } }));
  askToConfirm("Roll back", `to ${snapshotID}`, "All that the sandbox has done since then is lost.", run);
}

function askToFork(id: string): void {
  ask({
    title: "Fork",
    verb: "Fork",
    body: (
      <>
        <Field label="Children" name="count" type="number" min={1} defaultValue="2" required />
        <Minutes />
        <Field label="Metadata" name="metadata" placeholder="step=2" />
      </>
    ),
    async run({ count, minutes, metadata }) {
      const body = { count: Number(count), timeout: Number(minutes) * 60, metadata: parsePairs(metadata) };
      const results = await unwrap(api.POST("/sandboxes/{sandboxID}/fork", { ...pathOf(id), body }));
      const errors = results.flatMap(({ error }) => error ? [error.message] : []);
      if (errors.length > 0) throw new Error(`${errors.length} of ${count} did not start: ${errors[0]}`);
      if (!location.pathname.endsWith("/tree")) navigate(`/console/sandboxes/${id}/tree`);
    },
  });
}

function askToSnapshot(id: string): void {
  ask({
    title: "Snapshot",
    verb: "Take snapshot",
    body: <Field label="Name" name="name" placeholder="Optional" />,
    run: ({ name }) =>
      unwrap(api.POST("/sandboxes/{sandboxID}/snapshots", { ...pathOf(id), body: { name: name.trim() || undefined } })),
  });
}

function askToExtend(id: string): void {
  ask({
    title: "Extend",
    verb: "Extend",
    body: <Minutes />,
    run: ({ minutes }) =>
      unwrap(api.POST("/sandboxes/{sandboxID}/timeout", { ...pathOf(id), body: { timeout: Number(minutes) * 60 } })),
  });
}

function Minutes(): JSX.Element {
  const label = "Minutes to live, from now";
  return <Field label={label} name="minutes" type="number" min={1} defaultValue={String(DEFAULT_MINUTES)} required />;
}

export function LifecycleActions(
  { of: { sandboxID: id, state } }: { of: Schemas["ListedSandbox"] },
): JSX.Element | null {
  if (state === "ended") return null;
  const isRunning = state === "running";
  return (
    <>
      <Action run={() => isRunning ? pause(id) : resume(id)}>{isRunning ? "Pause" : "Resume"}</Action>
      <Action run={() => askToFork(id)}>Fork</Action>
      <Action run={() => askToSnapshot(id)}>Snapshot</Action>
      {isRunning && <Action run={() => askToExtend(id)}>Extend</Action>}
      <Action kind="danger" run={() => askToConfirm("Kill", id, "Its memory and its disk are lost.", () => kill(id))}>
        Kill
      </Action>
    </>
  );
}
