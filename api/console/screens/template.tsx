import type { JSX } from "preact";
import { useSearchParams } from "wouter-preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { size } from "../format.ts";
import { useLoad } from "../live.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Card, Loaded, Page, State, Table, Time } from "../parts/page.tsx";
import { askToCreate } from "../sandbox/lifecycle.tsx";
import { api } from "../session.ts";
import { askToDelete } from "./templates.tsx";

const POLL_MS = 1000;

export function Template({ id }: { id: string }): JSX.Element {
  const [query, setQuery] = useSearchParams();
  const params = { path: { templateID: id } };
  const found = useLoad(
    () => Promise.all([
      unwrap(api.GET("/v2/templates/{templateID}", { params })),
      unwrap(api.GET("/templates/{templateID}/builds", { params })),
    ]),
    [],
    { everyMs: 2 * POLL_MS },
  );
  const template = found.data?.[0];
  const name = template?.names[0] ?? id;
  const actions = template && (
    <>
      <Action kind="primary" run={() => askToCreate(name)}>Start</Action>
      <Action kind="danger" run={() => askToDelete(id, name)}>Delete</Action>
    </>
  );
  return (
    <Page title={name} state={template?.buildStatus} actions={actions}>
      <Loaded from={found}>
        {([, builds]) => {
          const shownId = query.get("build") ?? builds[0]?.buildID;
          return (
            <>
              <Table
                rows={builds}
                empty="It has no build."
                columns={{
                  Build: ({ buildID }) => (
                    <button type="button" class="link id" onClick={() => setQuery({ build: buildID })}>
                      {buildID}
                    </button>
                  ),
                  State: ({ status }) => <State of={status} />,
                  Size: size,
                  Tags: ({ tags }) =>
                    tags.map((tag) => (
                      <button
                        key={tag}
                        type="button"
                        class="label"
                        title={`Remove ${tag}`}
                        onClick={() => askToUntag(name, tag)}
                      >
                        {tag} ×
                      </button>
                    )),
                  Started: ({ createdAt }) => <Time at={createdAt} />,
                  Actions: ({ buildID, status }) =>
                    status === "ready" && <Action run={() => askToTag(name, buildID)}>Add tag</Action>,
                }}
              />
              {shownId && <BuildLog key={shownId} templateID={id} buildID={shownId} />}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function BuildLog({ templateID, buildID }: { templateID: string; buildID: string }): JSX.Element {
  const lines: Schemas["BuildLogEntry"][] = [];
  const log = useLoad(
    async () => {
      for (;;) {
        const params = { path: { templateID, buildID }, query: { logsOffset: lines.length } };
        const { logEntries, reason } = await unwrap(
          api.GET("/templates/{templateID}/builds/{buildID}/status", { params }),
        );
        if (logEntries.length === 0) return { reason, text: lines.map(({ message }) => message.trimEnd()).join("\n") };
        lines.push(...logEntries);
      }
    },
    [],
    { everyMs: POLL_MS },
  );
  return (
    <Card title="Build log" actions={<span class="id dim">{buildID}</span>}>
      <Loaded from={log}>
        {({ reason, text }) => (
          <>
            {reason && <p class="failure">{reason.message}</p>}
            <pre class="log" tabIndex={0}><span>{text || "Nothing has been logged."}</span></pre>
          </>
        )}
      </Loaded>
    </Card>
  );
}

function askToTag(name: string, buildID: string): void {
  ask({
    title: "Add a tag",
    verb: "Add",
    body: <Field label="Tag" name="tag" placeholder="stable" required />,
    run: ({ tag }) =>
      unwrap(api.POST("/templates/tags", { body: { target: `${name}:${buildID}`, tags: [tag.trim()] } })),
  });
}

function askToUntag(name: string, tag: string): void {
  const run = (): Promise<unknown> => unwrap(api.DELETE("/templates/tags", { body: { name, tags: [tag] } }));
  askToConfirm("Remove", `the tag ${tag}`, `Creating from ${name}:${tag} will fail.`, run);
}
