/** Takes secrets from a prompt or a pipe. As arguments, they would show in `ps` and in the shell's history. */
import type { Command } from "commander";
import process from "node:process";
import type { Credentials } from "../vmm/index.ts";
import { CliError } from "./errors.ts";
import { readText } from "./text-files.ts";

export interface RegistryLoginOptions {
  username?: string;
}

export function withRegistryLoginOptions(command: Command): Command {
  return command.option("--username <name>", "log in to the registry; the password is asked for, or read from a pipe");
}

export async function readRegistryLogin({ username }: RegistryLoginOptions): Promise<Credentials | undefined> {
  if (username === undefined) return undefined;
  return { username, password: (await readSecret(`Password for ${username}`)).replace(/\n+$/, "") };
}

export async function readSecret(prompt: string): Promise<string> {
  if (!Deno.stdin.isTerminal()) return await readText(Deno.stdin.readable, "Standard input");
  const { default: password } = await import("@inquirer/password");
  const theme = { prefix: "", style: { message: (text: string) => text } };
  return await password({ message: `${prompt}:`, theme, toggleMask: false }, { output: process.stderr });
}

/** Takes Docker's `id=NAME,src=PATH`, `id=NAME,env=VARIABLE` or `id=VARIABLE`, and gives the id and the value. */
export async function readBuildSecret(option: string): Promise<[string, string]> {
  const fields = option.split(",").map((field) => field.split(/=(.*)/s));
  const { id, src, source = src, env = id } = Object.fromEntries(
    fields.map(([key, value]) => [key.toLowerCase(), value]),
  );
  if (!id) throw new CliError("A secret needs an id", "For example: --secret id=npmrc,src=.npmrc");
  // Not as a text file, whose line endings would change.
  const value = source === undefined ? Deno.env.get(env) : await Deno.readFile(source).then(
    (bytes) => new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes),
  ).catch(() => undefined);
  if (value !== undefined) return [id, value];
  throw new CliError(`The secret ${id} needs ${source ? `${source} to be a UTF-8 file` : `the variable ${env}`}`);
}
