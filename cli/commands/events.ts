/** `brood events` and `brood webhook`. */
import { type Command, Option } from "commander";
import { type BroodEvent, followEvents, type Schemas, unwrap } from "../../openapi/client.ts";
import { positiveCount } from "../arguments.ts";
import { forEachName } from "../failure.ts";
import {
  ago,
  examples,
  jsonOption,
  note,
  print,
  printable,
  printList,
  printResult,
  wantsJson,
  withListOptions,
} from "../output.ts";
import { readSecret } from "../secrets.ts";
import { matchPrefix, openSession, resolveSandboxId, type Session } from "../session.ts";

const TYPE_PREFIX = "sandbox.lifecycle.";
const KINDS = ["created", "updated", "paused", "resumed", "checkpointed", "killed"] as const;

export function addEventCommands(program: Command): void {
  withListOptions(program.command("events"))
    .description("print what has happened to sandboxes, a line each")
    .argument("[sandbox]", "only this one's")
    .option("-f, --follow", "keep printing, also across a restart of the server")
    .option("-n, --count <number>", "how many past events, up to 100", positiveCount, 20)
    .option("-A, --all-teams", "of every team, with an admin key")
    .addHelpText("after", examples("brood events --follow", "brood events -f --json | jq .eventData.end_reason"))
    .action(printEvents);

  const webhook = program.command("webhook")
    .description("have events sent to a URL")
    .addHelpText("after", examples("brood webhook create deaths https://ci.example/hook --on killed < secret.txt"));

  webhook.command("create")
    .description("add a webhook, asking for the secret that signs its requests")
    .argument("<name>")
    .argument("<url>")
    .addOption(new Option("--on <kind...>", "the events to send (default: all)").choices(KINDS))
    .addOption(jsonOption())
    .action(
      async (name: string, url: string, { on = KINDS }: { on?: readonly typeof KINDS[number][] }, command: Command) => {
        const { api } = await openSession(command);
        const events = on.map((kind): Schemas["EventType"] => `${TYPE_PREFIX}${kind}`);
        const body = { name, url, events, signatureSecret: await readSecret("Signing secret") };
        const created = await unwrap(api.POST("/events/webhooks", { body }));
        printResult(command, created, created.id);
      },
    );

  withListOptions(webhook.command("ls"))
    .description("list webhooks")
    .action(async (_options: unknown, command: Command) => {
      printList(command, await unwrap((await openSession(command)).api.GET("/events/webhooks")), {
        ID: ({ id }) => id,
        NAME: ({ name }) => name,
        EVENTS: ({ enabled, events }) => enabled ? events.join(",").replaceAll(TYPE_PREFIX, "") : "disabled",
        URL: ({ url }) => url,
      });
    });

  withListOptions(webhook.command("log"))
    .description("list a webhook's latest attempts")
    .argument("<webhook>")
    .action(async (prefix: string, _options: unknown, command: Command) => {
      const session = await openSession(command);
      const { data } = await unwrap(
        session.api.GET("/events/webhooks/{webhookID}/deliveries", await webhookPath(session, prefix)),
      );
      printList(command, data.flatMap(({ attempts }) => attempts.toReversed()), {
        SENT: ({ timestamp }) => ago(timestamp),
        SANDBOX: ({ sandboxId }) => sandboxId,
        EVENT: ({ eventType }) => eventType.replace(TYPE_PREFIX, ""),
        RESULT: ({ status, errorMessage }) => errorMessage ?? status,
      });
    });

  webhook.command("rm")
    .description("delete webhooks")
    .argument("<webhook...>")
    .action(async (prefixes: string[], _options: unknown, command: Command) => {
      const session = await openSession(command);
      await forEachName(
        prefixes,
        async (prefix) =>
          unwrap(session.api.DELETE("/events/webhooks/{webhookID}", await webhookPath(session, prefix))),
      );
    });
}

async function printEvents(
  prefix: string | undefined,
  { follow, count }: { follow?: boolean; count: number },
  command: Command,
): Promise<void> {
  const session = await openSession(command);
  const { api } = session;
  const sandboxID = prefix && await resolveSandboxId(session, prefix);
  const format = wantsJson(command) ? JSON.stringify : formatEvent;
  const query = { limit: count };
  const printed = new Set<string>();
  const printPast = async (): Promise<void> => {
    const past = await unwrap(
      sandboxID
        ? api.GET("/events/sandboxes/{sandboxID}", { params: { path: { sandboxID }, query } })
        : api.GET("/events/sandboxes", { params: { query } }),
    );
    for (const event of past.toReversed()) {
      printed.add(event.id);
      print(format(event));
    }
  };
  if (!follow) return await printPast();

  // Fails at once if there is no server, where the stream would wait for one.
  await unwrap(api.GET("/overview"));
  let wasOpen: boolean | undefined;
  const onConnection = async (isOpen: boolean): Promise<void> => {
    // Only now, so that nothing falls between the list and the stream.
    if (isOpen && wasOpen === undefined) await printPast();
    if (!isOpen && wasOpen) note("The server is away. Waiting for it.");
    if (isOpen || wasOpen) wasOpen = isOpen;
  };
  for await (const event of followEvents(api, { sandboxID, onConnection })) {
    if (!printed.has(event.id)) print(format(event));
  }
}

function formatEvent(event: BroodEvent): string {
  const { timestamp, eventData: { message, key_name } } = event;
  return printable(`${timestamp} ${"sandboxId" in event ? event.sandboxId : `key ${key_name}:`} ${message}`);
}

async function webhookPath({ api }: Session, prefix: string): Promise<{ params: { path: { webhookID: string } } }> {
  const ids = (await unwrap(api.GET("/events/webhooks"))).map(({ id }) => id);
  return { params: { path: { webhookID: matchPrefix(prefix, ids, "webhook", "brood webhook ls") } } };
}
