import type { IncomingMessage } from "node:http";

/** Names and values in turn, as in `rawHeaders`, which keeps their case, order and repeats. */
export type HeaderList = string[];

/** Starts the names of the headers that pass between nodes. */
const LINK_PREFIX = "brood-";

const HOP_BY_HOP = new Set([
  "connection",
  "expect",
  "keep-alive",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/**
 * A message's headers without those of its own connection, and with `replaced` (lower-case names; undefined removes).
 * Those that `Connection` lists do pass: dropping a listed `Content-Length` would turn a body into a second request.
 */
export function endToEndHeaders(
  { rawHeaders }: IncomingMessage,
  replaced: Record<string, string | undefined> = {},
): HeaderList {
  const headers: HeaderList = [];
  for (let i = 0; i < rawHeaders.length; i += 2) {
    const name = rawHeaders[i].toLowerCase();
    if (HOP_BY_HOP.has(name) || name.startsWith(LINK_PREFIX) || Object.hasOwn(replaced, name)) continue;
    headers.push(rawHeaders[i], rawHeaders[i + 1]);
  }
  for (const [name, value] of Object.entries(replaced)) {
    // Case should not matter, but simple servers look for the usual spelling.
    if (value !== undefined) headers.push(name.replaceAll(/\b[a-z]/g, (initial) => initial.toUpperCase()), value);
  }
  return headers;
}

export function linkHeadersOf({ headers }: IncomingMessage): Record<string, string> {
  const link: Record<string, string> = {};
  for (const name in headers) if (name.startsWith(LINK_PREFIX)) link[name] = String(headers[name]);
  return link;
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
}
