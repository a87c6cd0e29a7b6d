import type { JSX } from "preact";
import { Link, useSearchParams } from "wouter-preact";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { useLoad } from "../live.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Card, Loaded, Page, SandboxLink, State, Table, Time } from "../parts/page.tsx";
import { api } from "../session.ts";

const PREFIX = "sandbox.lifecycle.";
const CHANGES = ["created", "updated", "paused", "resumed", "checkpointed", "killed"] as const;

export function Webhooks(): JSX.Element {
  const webhooks = useLoad(() => unwrap(api.GET("/events/webhooks")), []);
  const shownId = useSearchParams()[0].get("log");
  const shown = webhooks.data?.find(({ id }) => id === shownId);
  return (
    <Page title="Webhooks" actions={<Action kind="primary" run={askToAdd}>New webhook</Action>}>
      <Loaded from={webhooks}>
        {(rows) => (
          <Table
            rows={rows}
            empty="No webhooks yet. One tells a server of yours when a sandbox changes."
            columns={{
              Name: ({ id, name }) => <Link href={`/webhooks?log=${id}`}>{name}</Link>,
              URL: ({ url }) => <code>{url}</code>,
              Events: ({ events }) => events.map((type) => type.replace(PREFIX, "")).join(", "),
              State: ({ enabled }) => <State of={enabled ? "enabled" : "disabled"} />,
              Actions: (webhook) => <Action kind="danger" run={() => askToDelete(webhook)}>Delete</Action>,
            }}
          />
        )}
      </Loaded>
      {shown && <Deliveries key={shown.id} of={shown} />}
    </Page>
  );
}

function Deliveries({ of: { id, name } }: { of: Schemas["Webhook"] }): JSX.Element {
  const params = { path: { webhookID: id } };
  const log = useLoad(() => unwrap(api.GET("/events/webhooks/{webhookID}/deliveries", { params })), [], {
    everyMs: 3000,
  });
  return (
    <Card title={`Deliveries to ${name}`}>
      <Loaded from={log}>
        {({ data }) => (
          <Table
            rows={data.flatMap(({ attempts }) => attempts)}
            empty="Nothing has been sent."
            columns={{
              Time: ({ timestamp }) => <Time at={timestamp} />,
              Event: ({ eventType }) => eventType.replace(PREFIX, ""),
              Sandbox: ({ sandboxId }) => <SandboxLink id={sandboxId} />,
              Outcome: ({ status }) => <State of={status} />,
              Answer: ({ responseHttpStatusCode, errorMessage }) => responseHttpStatusCode ?? errorMessage,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function askToAdd(): void {
  ask({
    title: "New webhook",
    verb: "Create",
    body: (
      <>
        <Field label="Name" name="name" required />
        <Field label="URL" name="url" type="url" required />
        <Field label="Secret to sign with" name="signatureSecret" type="password" required />
        <fieldset>
          <legend>Events</legend>
          {CHANGES.map((change) => <Field key={change} label={change} name={change} type="checkbox" defaultChecked />)}
        </fieldset>
      </>
    ),
    run({ name, url, signatureSecret, ...ticked }) {
      const events = CHANGES.filter((change) => ticked[change]).map((change) => `${PREFIX}${change}` as const);
      return unwrap(api.POST("/events/webhooks", { body: { name, url, signatureSecret, events } }));
    },
  });
}

function askToDelete({ id, name }: Schemas["Webhook"]): void {
  const params = { path: { webhookID: id } };
  const run = (): Promise<unknown> => unwrap(api.DELETE("/events/webhooks/{webhookID}", { params }));
  askToConfirm("Delete", name, "What has not been delivered yet is dropped.", run);
}
