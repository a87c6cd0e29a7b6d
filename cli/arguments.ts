/** Parsers for the values of options, in the form that commander takes. */
import { type Command, Option } from "commander";
import { CliError } from "./errors.ts";
import { MIB, parseDurationMs, parseSizeBytes } from "./units.ts";

export function seconds(text: string): number {
  return Math.ceil(parseDurationMs(text, "s") / 1000);
}

export function mebibytes(text: string): number {
  return Math.ceil(parseSizeBytes(text, "MiB") / MIB);
}

export function positiveCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text.trim())) throw new CliError(`"${text}" is not a whole number above 0`);
  return Number(text);
}

/** Collects a repeated `NAME=value` option. */
export function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = text.match(/^([^=]+)=(.*)$/s) ?? [];
  if (name === undefined) throw new CliError(`"${text}" is not of the form NAME=value`);
  return { ...earlier, [name]: value };
}

export function timeoutOption(description: string): Option {
  return new Option("--timeout <duration>", description).argParser(seconds).default(seconds("1h"), "1h");
}

export interface SizeOptions {
  cpus?: number;
  memory?: number;
}

export function withSizeOptions(command: Command): Command {
  return command.option("--cpus <number>", "virtual CPUs", positiveCount).option(
    "--memory <size>",
    "such as 2GiB",
    mebibytes,
  );
}

/** For an option that may be repeated. */
export function listed(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
