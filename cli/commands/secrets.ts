/** `brood secret` and `brood egress`. */
import type { Command } from "commander";
import { allPages, unwrap } from "../../openapi/client.ts";
import { pairs } from "../arguments.ts";
import { CliError } from "../errors.ts";
import { forEachName } from "../failure.ts";
import { ago, examples, jsonOption, note, printList, printResult, withListOptions } from "../output.ts";
import { readSecret } from "../secrets.ts";
import { openSession, resolveSandboxId, sandboxPath } from "../session.ts";

interface SetOptions {
  metadata?: Record<string, string>;
  random?: boolean;
}

const EXAMPLES = [
  "gh auth token | brood secret set github",
  "brood start --header 'api.github.com Authorization: Bearer ${e2b.secrets.github}'",
];

export function addSecretCommands(program: Command): void {
  const secret = program.command("secret")
    .description("manage secrets, which sandboxes send but never see")
    .addHelpText("after", examples(...EXAMPLES));

  secret.command("set")
    .description("create a secret or give it a new value, which is asked for or read from a pipe")
    .argument("<name>")
    .option("-m, --metadata <key=value>", "label it (repeatable)", pairs)
    .option("--random", "give a new secret a placeholder that cannot be guessed")
    .addOption(jsonOption())
    .action(setSecret);

  withListOptions(secret.command("ls"))
    .description("list secrets")
    .action(async (_options: unknown, command: Command) => {
      const { api } = await openSession(command);
      printList(command, await allPages((nextToken) => api.GET("/secrets", { params: { query: { nextToken } } })), {
        NAME: ({ name }) => name,
        VERSION: ({ currentVersion }) => currentVersion,
        UPDATED: ({ updatedAt }) => ago(updatedAt),
        PLACEHOLDER: ({ placeholder }) => placeholder,
      });
    });

  secret.command("rm")
    .description("delete secrets")
    .argument("<name...>")
    .action(async (names: string[], _options: unknown, command: Command) => {
      const { api } = await openSession(command);
      await forEachName(names, async (secretID) => {
        await unwrap(api.DELETE("/secrets/{secretID}", { params: { path: { secretID } } }));
      });
    });

  secret.command("rotate-key")
    .description("encrypt every team's secrets under a new key (needs an admin key)")
    .addOption(jsonOption())
    .action(async (_options: unknown, command: Command) => {
      const result = await unwrap((await openSession(command)).api.POST("/secret-keys/rotation"));
      printResult(command, result, `Values encrypted afresh: ${result.reencrypted}.`);
    });

  withListOptions(program.command("egress"))
    .description("list the names that a sandbox has looked up and the sites that it has tried")
    .argument("<sandbox>")
    .addHelpText("after", examples("brood egress k3x"))
    .action(printEgress);
}

async function setSecret(name: string, { metadata, random }: SetOptions, command: Command): Promise<void> {
  const { api } = await openSession(command);
  const value = (await readSecret(`Value of ${name}`)).trim();
  if (!value) throw new CliError("The value is empty");
  const params = { path: { secretID: name } };
  const { data: existing } = await api.GET("/secrets/{secretID}", { params });
  if (random && existing?.randomizedPlaceholder === false) {
    throw new CliError(`${name} already has a placeholder, which lasts for life`, "Remove the secret first.");
  }
  const saved = existing
    ? await unwrap(api.POST("/secrets/{secretID}", { params, body: { value, metadata } }))
    : await unwrap(api.POST("/secrets", { body: { name, value, metadata, randomizedPlaceholder: random } }));
  const placeholder = (existing ?? saved).placeholder!;
  printResult(command, { ...saved, placeholder }, placeholder);
}

async function printEgress(prefix: string, _options: unknown, command: Command): Promise<void> {
  const session = await openSession(command);
  const path = sandboxPath(await resolveSandboxId(session, prefix));
  const { entries, isFull } = await unwrap(session.api.GET("/sandboxes/{sandboxID}/egress", path));
  printList(command, entries, {
    KIND: ({ kind, protocol }) => protocol ?? kind,
    SITE: ({ host, port }) => port === undefined ? host : `${host}:${port}`,
    RESULT: ({ kind, allowed }) => kind === "header" ? allowed ? "set" : "left out" : allowed ? "allowed" : "denied",
    RULE: ({ rule }) => rule,
    COUNT: ({ count }) => count,
    LAST: ({ lastAt }) => ago(lastAt),
    NOTES: ({ host, address, header, secret, detail }) =>
      [address !== host && address, header, secret && `secret ${secret}`, detail].filter(Boolean).join(", "),
  });
  if (isFull) note("The record is full, so it may lack some attempts.");
}
