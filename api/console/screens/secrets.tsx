import type { JSX } from "preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Labels, Loaded, Page, Table, Time } from "../parts/page.tsx";
import { usePage } from "../parts/paging.tsx";
import { api } from "../session.ts";

export function Secrets(): JSX.Element {
  const [page, pager] = usePage((query) => api.GET("/secrets", { params: { query } }));
  return (
    <Page title="Secrets" actions={<Action kind="primary" run={askToAdd}>New secret</Action>}>
      <Loaded from={page}>
        {(rows) => (
          <Table
            rows={rows}
            empty="No secrets yet. The host adds one to a sandbox's requests, so the sandbox never holds it."
            columns={{
              Name: ({ name }) => name,
              Version: ({ currentVersion }) => currentVersion,
              Metadata: ({ metadata }) => <Labels of={metadata} />,
              Changed: ({ updatedAt }) => <Time at={updatedAt} />,
              Actions: (secret) => (
                <>
                  <Action run={() => askToReplace(secret)}>New value</Action>
                  <Action kind="danger" run={() => askToDelete(secret)}>Delete</Action>
                </>
              ),
            }}
          />
        )}
      </Loaded>
      {pager}
    </Page>
  );
}

function askToAdd(): void {
  ask({
    title: "New secret",
    verb: "Create",
    body: (
      <>
        <Field label="Name" name="name" required />
        <Field label="Value" name="value" type="password" required />
      </>
    ),
    run: ({ name, value }) => unwrap(api.POST("/secrets", { body: { name: name.trim(), value } })),
  });
}

function askToReplace({ secretID, name }: Schemas["Secret"]): void {
  ask({
    title: `New value for ${name}`,
    verb: "Replace",
    body: <Field label="Value" name="value" type="password" required />,
    run: ({ value }) => unwrap(api.POST("/secrets/{secretID}", { params: { path: { secretID } }, body: { value } })),
  });
}

function askToDelete({ secretID, name }: Schemas["Secret"]): void {
  const run = (): Promise<unknown> => unwrap(api.DELETE("/secrets/{secretID}", { params: { path: { secretID } } }));
  askToConfirm("Delete", name, "Headers that use it are left out from now on.", run);
}
