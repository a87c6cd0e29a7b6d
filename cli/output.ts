/** Results go to stdout, as a table for people or as JSON for programs. Everything else goes to stderr. */
import { type Command, Option } from "commander";
import { formatDuration } from "./units.ts";

/** Each column's heading, and how to get its text from an item. */
export type Columns<Item> = Record<string, (item: Item) => string | number | undefined>;

const STYLES = { bold: 1, dim: 2, red: 31 } as const;

export function styled(style: keyof typeof STYLES, text: string, stream: { isTerminal(): boolean }): string {
  const isColoured = stream.isTerminal() && !Deno.noColor && Deno.env.get("TERM") !== "dumb";
  return isColoured ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
}

/** Shows control characters as escapes, so that text from a sandbox or another user cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

export function printableLines(text: string): string {
  return text.split(/\r?\n/).map((line) => printable(line.replaceAll("\t", "  "))).join("\n");
}

export function print(text: string): void {
  console.log("%s", text);
}

export function note(text: string): void {
  console.error("%s", styled("dim", printableLines(text), Deno.stderr));
}

export function jsonOption(): Option {
  return new Option("--json", "print JSON");
}

export function withListOptions(command: Command): Command {
  const table = new Option("--table", "print a table, even to a pipe").conflicts("json");
  return command.addOption(jsonOption()).addOption(table);
}

export function wantsJson(command: Command): boolean {
  const { json, table } = command.opts();
  return json ?? (!table && !Deno.stdout.isTerminal());
}

/** Prints what a command made: only `text`, which suits `$(...)`, unless `--json` asks for all of it. */
export function printResult(command: Command, result: unknown, text: string): void {
  print(command.opts().json ? JSON.stringify(result, null, 2) : printableLines(text));
}

export function printList<Item>(command: Command, items: Item[], columns: Columns<Item>): void {
  if (wantsJson(command)) return print(JSON.stringify(items, null, 2));
  const [heading, ...rows] = formatTable(items, columns);
  print([styled("bold", heading, Deno.stdout), ...rows].join("\n"));
}

export function formatTable<Item>(items: Item[], columns: Columns<Item>): string[] {
  const cells = items.map((item) => Object.values(columns).map((cell) => printable(String(cell(item) ?? "-"))));
  const rows = [Object.keys(columns), ...cells];
  const widths = rows[0].map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column].length), 0));
  return rows.map((row) => row.map((text, column) => text.padEnd(widths[column])).join("  ").trimEnd());
}

export function ago(time: string | undefined): string | undefined {
  return time && `${formatDuration(Date.now() - Date.parse(time))} ago`;
}

/** The text that follows a command's help. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
