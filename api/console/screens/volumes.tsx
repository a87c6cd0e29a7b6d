import type { JSX } from "preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { bytes, MIB, optionalNumber } from "../format.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Loaded, Page, Table, Time } from "../parts/page.tsx";
import { usePage } from "../parts/paging.tsx";
import { api } from "../session.ts";

export function Volumes(): JSX.Element {
  const [page, pager] = usePage((query) => api.GET("/volumes", { params: { query } }));
  return (
    <Page title="Volumes" actions={<Action kind="primary" run={askToAdd}>New volume</Action>}>
      <Loaded from={page}>
        {(rows) => (
          <Table
            rows={rows}
            empty="No volumes yet. A volume holds files that outlive sandboxes, and that several can share."
            columns={{
              Name: ({ name }) => name,
              Mode: ({ mode }) => mode,
              Size: ({ sizeMB }) => bytes(sizeMB * MIB),
              Created: ({ createdAt }) => <Time at={createdAt} />,
              Actions: (volume) => <Action kind="danger" run={() => askToDelete(volume)}>Delete</Action>,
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
    title: "New volume",
    verb: "Create",
    body: (
      <>
        <Field label="Name" name="name" required />
        <Field label="Size in MiB" name="size" type="number" min={1} placeholder="The default" />
      </>
    ),
    run: ({ name, size }) =>
      unwrap(api.POST("/volumes", { body: { name: name.trim(), limitMB: optionalNumber(size) } })),
  });
}

function askToDelete({ volumeID, name }: Schemas["Volume"]): void {
  const run = (): Promise<unknown> => unwrap(api.DELETE("/volumes/{volumeID}", { params: { path: { volumeID } } }));
  askToConfirm("Delete", name, "Its files are lost, and sandboxes that have it mounted get errors.", run);
}
