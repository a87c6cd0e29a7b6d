/** The kinds of value that a setting can have. Each parser throws an error that says what was expected. */
import { isIPv4, isIPv6 } from "node:net";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { CliError } from "./errors.ts";
import { parseDurationMs, parseSizeBytes } from "./units.ts";

export type Parser<Value> = (text: string) => Value;

export const size: Parser<number> = (text) => parseSizeBytes(text);
export const duration: Parser<number> = (text) => parseDurationMs(text);

/** Never is 0. */
export const durationOrNever: Parser<number> = (text) => /^(never|0)$/i.test(text) ? 0 : parseDurationMs(text);

/** Bytes a second, written as a size with or without `/s`. */
export const rate: Parser<number> = (text) => parseSizeBytes(text.replace(/\/s$/i, ""));

export function text(value: string): string {
  return value;
}

/** Absolute. No shell expands `~` in an env file, so this does. */
export function path(text: string): string {
  return resolve(text.replace(/^~(?=\/|$)/, () => homedir()));
}

export function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new CliError(`"${text}" is not a whole number`);
  return Number(text);
}

export function ratio(text: string): number {
  const value = Number(text.match(/^(\d{1,9}(?:\.\d+)?)x?$/)?.[1]);
  if (!(value > 0)) throw new CliError(`"${text}" is not a number above 0, such as 1.5`);
  return value;
}

export function yesOrNo(text: string): boolean {
  if (/^(true|yes|on|1)$/i.test(text)) return true;
  if (/^(false|no|off|0)$/i.test(text)) return false;
  throw new CliError(`"${text}" is neither true nor false`);
}

export function oneOf<const Choice extends string>(...choices: Choice[]): Parser<Choice> {
  return (text) => {
    const choice = choices.find((each) => each === text.toLowerCase());
    if (choice === undefined) throw new CliError(`"${text}" is not one of ${choices.join(", ")}`);
    return choice;
  };
}

/** Items separated by commas or spaces. */
export function listOf<Item>(parseItem: Parser<Item>): Parser<Item[]> {
  return (text) => text.split(/[\s,]+/).filter(Boolean).map((item) => parseItem(item));
}

/** `name=value` items, separated by commas. */
export function mapOf<Value>(parseValue: Parser<Value>): Parser<Record<string, Value>> {
  const parseItem = (item: string): [string, Value] => {
    const [, name, value] = item.match(/^([^=]+)=(.+)$/) ?? [];
    if (name === undefined) throw new CliError(`"${item}" is not of the form name=value`);
    return [name, parseValue(value)];
  };
  return (text) => Object.fromEntries(listOf(parseItem)(text.split("=").map((part) => part.trim()).join("=")));
}

/** `host:port` or `[ipv6]:port`. A port alone is on loopback, and `:port` on every interface. */
export function address(text: string): { hostname: string; port: number } {
  const [, host = "127.0.0.1", port] = text.match(/^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i) ?? [];
  const hostname = host.replace(/^\[|\]$/g, "") || "0.0.0.0";
  const isBadAddress = host.startsWith("[") ? !isIPv6(hostname) : /^[\d.]+$/.test(hostname) && !isIPv4(hostname);
  if (!(Number(port) <= 65535) || isBadAddress) {
    throw new CliError(`"${text}" is not an address such as 127.0.0.1:8080`);
  }
  return { hostname, port: Number(port) };
}

export function cidr(text: string): string {
  const [, address = "", prefixLength] = text.match(/^(.+)\/(\d{1,2})$/) ?? [];
  if (!isIPv4(address) || Number(prefixLength) > 32) {
    throw new CliError(`"${text}" is not a range such as 198.19.0.0/16`);
  }
  return text;
}

export function addressOrCidr(text: string): string {
  return isIPv4(text) ? text : cidr(text);
}

/** A host name, with a port if clients need one. */
export function domain(text: string): string {
  if (!/^[\w-]+(\.[\w-]+)*(:\d{1,5})?$/.test(text)) {
    throw new CliError(`"${text}" is not a name such as sandboxes.example`);
  }
  return text.toLowerCase();
}

/** The error does not repeat the text, which may hold a password. */
export function urlOf(...schemes: string[]): Parser<string> {
  return (text) => {
    const hasScheme = schemes.some((scheme) => text.startsWith(`${scheme}://`));
    if (!hasScheme || /\s/.test(text)) throw new CliError(`expected a URL that starts with ${schemes[0]}://`);
    return text;
  };
}

/** Fit for an HTTP header. */
export function secret(text: string): string {
  if (!/^[!-~]+$/.test(text)) throw new CliError("expected printable ASCII without spaces");
  return text;
}

/** Stands for itself and the names below it, however that is written. */
export function parentDomain(text: string): string {
  return domain(text.replace(/^\*?\.|\.$/g, ""));
}

export function webUrl(text: string): string {
  if (!URL.canParse(urlOf("http", "https")(text))) throw new CliError("expected a valid URL");
  return text;
}

export function encryptionKey(text: string): string {
  if (secret(text).length < 32) throw new CliError("expected 32 characters or more, as from `openssl rand -hex 32`");
  return text;
}
