import type { JSX } from "preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { useLoad } from "../live.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Loaded, Table, Time } from "../parts/page.tsx";
import { api } from "../session.ts";

export function Keys(): JSX.Element {
  const keys = useLoad(() => unwrap(api.GET("/api-keys")), []);
  return (
    <>
      <div class="toolbar">
        <Action kind="primary" run={askToAdd}>New key</Action>
      </div>
      <Loaded from={keys}>
        {(rows) => (
          <Table
            rows={rows}
            empty="There is only the server's own key."
            columns={{
              Name: ({ name }) => name,
              Team: ({ team }) => team,
              Rights: ({ admin }) => admin ? "admin" : "its team",
              Created: ({ createdAt }) => <Time at={createdAt} />,
              Actions: (key) => <Action kind="danger" run={() => askToRevoke(key)}>Revoke</Action>,
            }}
          />
        )}
      </Loaded>
    </>
  );
}

function askToAdd(): void {
  ask({
    title: "New key",
    verb: "Create",
    body: (
      <>
        <Field label="Name" name="name" required />
        <Field label="Team" name="team" placeholder="A new name makes a new team" />
        <Field label="Admin" name="admin" type="checkbox" />
      </>
    ),
    async run({ name, team, admin }) {
      const body = { name: name.trim(), team: team.trim() || undefined, admin: Boolean(admin) };
      const { key } = await unwrap(api.POST("/api-keys", { body }));
      ask({
        title: "Copy the key now",
        body: (
          <>
            <pre>{key}</pre>
            <p class="dim">It cannot be shown again.</p>
          </>
        ),
      });
    },
  });
}

function askToRevoke({ id, name }: Schemas["ApiKey"]): void {
  const params = { path: { apiKeyID: id } };
  const run = (): Promise<unknown> => unwrap(api.DELETE("/api-keys/{apiKeyID}", { params }));
  askToConfirm("Revoke", name, "Programs and browsers that use it are refused from now on.", run);
}
