/** Takes secrets from a prompt or a pipe. As arguments, they would show in `ps` and in the shell's history. */
import type { Command } from "commander";
import process from "node:process";
import type { Credentials } from "../vmm/index.ts";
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
