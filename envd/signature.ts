/** Signed `/files` URLs. Part of the wire contract: the proxy finds a link's sandbox by its signature. */
import { createHash } from "node:crypto";

/** What a link permits. The strings are the query's values as sent, empty when absent. */
export interface SignedAccess {
  path: string;
  operation: "read" | "write";
  username: string;
  /** Unix seconds. Absent means that the link never expires. */
  expiration?: string;
}

export function fileSignature(access: SignedAccess, accessToken: string): string {
  const fields = [access.path, access.operation, access.username, accessToken];
  if (access.expiration !== undefined) fields.push(access.expiration);
  return `v1_${createHash("sha256").update(fields.join(":")).digest("base64").replace(/=+$/, "")}`;
}

/** Whether a `/files` request was signed with this token. Says nothing of expiry. */
export function isSignedWith(accessToken: string, method: string, query: URLSearchParams): boolean {
  return isSameSecret(query.get("signature") ?? "", fileSignature(accessOf(method, query), accessToken));
}

/** Takes a time that does not depend on where the two differ. */
export function isSameSecret(given: string, expected: string): boolean {
  let difference = given.length ^ expected.length;
  for (let i = 0; i < expected.length; i++) difference |= given.charCodeAt(i) ^ expected.charCodeAt(i);
  return difference === 0;
}

/** What a link's signature is the SHA-256 of, less the token: for trying many tokens elsewhere. */
export function textAroundToken(method: string, query: URLSearchParams): [before: string, after: string] {
  const { path, operation, username, expiration } = accessOf(method, query);
  return [`${path}:${operation}:${username}:`, expiration === undefined ? "" : `:${expiration}`];
}

function accessOf(method: string, query: URLSearchParams): SignedAccess {
  return {
    path: query.get("path") ?? "",
    operation: method === "POST" ? "write" : "read",
    username: query.get("username") ?? "",
    expiration: query.get("signature_expiration") ?? undefined,
  };
}
