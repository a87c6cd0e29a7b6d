import { randomBytes } from "node:crypto";

const ALPHABET = "abcdefghijkmnpqrstuvwxyz23456789";

/** 100 random bits as lower-case letters and digits, which are safe in paths and host names. */
export function randomId(): string {
  return Array.from(randomBytes(20), (byte) => ALPHABET[byte % ALPHABET.length]).join("");
}

export function randomSecret(): string {
  return randomBytes(20).toString("hex");
}
