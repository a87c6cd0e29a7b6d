/** Takes secrets from a prompt or a pipe. As arguments, they would show in `ps` and in the shell's history. */
import type { Command } from "commander";
import { CliError } from "./errors.ts";
import { readText } from "./text-files.ts";

export interface RegistryLoginOptions {
  username?: string;
}

export function withRegistryLoginOptions(command: Command): Command {
  return command.option("--username <name>", "log in to the registry; the password is asked for, or read from a pipe");
}

export async function readRegistryLogin(
  { username }: RegistryLoginOptions,
): Promise<{ username: string; password: string } | undefined> {
  if (username === undefined) return undefined;
  return { username, password: (await readSecret(`Password for ${username}`)).replace(/\n+$/, "") };
}

export async function readSecret(prompt: string): Promise<string> {
  if (!Deno.stdin.isTerminal()) return await readText(Deno.stdin.readable, "Standard input");
  Deno.stdin.setRaw(true);
  Deno.stderr.writeSync(new TextEncoder().encode(`${prompt}: `));
  try {
    const typed: string[] = [];
    const decoder = new TextDecoder();
    for await (const bytes of Deno.stdin.readable.values({ preventCancel: true })) {
      for (const key of decoder.decode(bytes, { stream: true })) {
        if (key === "\r" || key === "\n") return typed.join("");
        if (key === "\x03" || key === "\x04") throw new CliError("Cancelled");
        if (key === "\x7f" || key === "\b") typed.pop();
        else typed.push(key);
      }
    }
    throw new CliError("Cancelled");
  } finally {
    Deno.stdin.setRaw(false);
    console.error();
  }
}
