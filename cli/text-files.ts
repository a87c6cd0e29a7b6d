/** Reads the small text files that people edit by hand, whichever editor saved them. */
import { legacyHookDecode as decode } from "@exodus/bytes/encoding-lite.js";
import { isUtf8 } from "node:buffer";
import { readAll } from "../vmm/sys/bytes.ts";
import { VmmError } from "../vmm/sys/errors.ts";
import { CliError } from "./errors.ts";

export const MAX_TEXT_FILE_BYTES = 2 ** 20;

const CLOSING_QUOTES: Record<string, string> = { "\"": "\"", "'": "'", "“": "”", "‘": "’" };

/** The file's text, from UTF-8 or UTF-16, without a byte order mark and with every line ending as `\n`. */
export async function readTextFile(path: string): Promise<string> {
  try {
    using file = await Deno.open(path);
    return await readText(file.readable, path);
  } catch (error) {
    if (error instanceof CliError || error instanceof VmmError) throw error;
    throw new CliError(`Cannot read ${path}: ${(error as Error).message.replace(/ \(os error.*/s, "")}`);
  }
}

export async function readText(stream: ReadableStream<Uint8Array>, name: string): Promise<string> {
  const bytes = await readAll(stream, MAX_TEXT_FILE_BYTES, name);
  const text = decode(bytes);
  if (text.includes("\0") || (text.includes("\ufffd") && !isUtf8(bytes))) {
    throw new CliError(`${name} is not UTF-8 text`, "Save it as UTF-8.");
  }
  return text.replace(/\r+\n?/g, (ends) => ends.endsWith("\n") ? "\n" : "\n".repeat(ends.length));
}

/**
 * `NAME=value` lines, with optional `export`, quotes and `#` comments. Nothing is expanded. Errors give the line's
 * number and never its text, which may be a secret. dotenv and Node's `parseEnv` will not do: they cut a password at
 * its `#`, pass over a malformed line in silence, and misread the escapes in a file that systemd reads too.
 */
export function parseEnvFile(text: string, path: string): Record<string, string> {
  const variables = new Map<string, string>();
  for (const [index, line] of text.split("\n").entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const fault = (text: string) => new CliError(`${path}, line ${index + 1}: ${text}`);
    const [, name, written] = line.match(/^\s*(?:export\s+)?([A-Za-z_]\w*)\s*=(.*)$/s) ?? [];
    if (name === undefined) throw fault("expected NAME=value");
    const value = unquote(written);
    if (value === undefined) throw fault(`the quotes around ${name}'s value do not match`);
    variables.set(name, value);
  }
  return Object.fromEntries(variables);
}

export async function readEnvFile(path: string): Promise<Record<string, string>> {
  return parseEnvFile(await readTextFile(path), path);
}

/** The one key in a file, alone on its line or as the value of a variable whose name ends in `API_KEY`. */
export function parseKeyFile(text: string, path: string): string {
  const lines = text.split("\n").filter((line) => !/^\s*(#|$)/.test(line));
  const assignment = /^\s*(export\s+)?\w*API_KEY\s*=/;
  const assigned = lines.filter((line) => assignment.test(line)).map((line) => line.replace(assignment, ""));
  const keys = assigned.length > 0 ? assigned : lines;
  const key = keys.length === 1 ? unquote(keys[0]) : undefined;
  if (!key || !/^[!-~]+$/.test(key)) throw new CliError(`${path} should hold one API key and nothing else`);
  return key;
}

/** Undefined if a quote is left open, or text follows the closing one. */
function unquote(written: string): string | undefined {
  const value = written.trim();
  const closing = CLOSING_QUOTES[value[0]];
  if (!closing) return written.replace(/\s#.*/s, "").trim();
  if (closing !== "\"") return value.match(new RegExp(`^.([^${closing}]*)${closing}\\s*(#.*)?$`, "s"))?.[1];
  return value.match(/^"((?:[^"\\]|\\.)*)"\s*(#.*)?$/s)?.[1].replace(/\\(["\\])/g, "$1");
}
