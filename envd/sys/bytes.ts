/** envd runs without V8's compiler, so any work per byte is left to native code. */
import { libc } from "./libc.ts";

export const NO_BYTES: Uint8Array = new Uint8Array(0);

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function encode(text: string): Uint8Array<ArrayBuffer> {
  return encoder.encode(text);
}

export function decode(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

export function cString(text: string): Uint8Array<ArrayBuffer> {
  return encode(`${text}\0`);
}

export function concat(parts: Uint8Array[]): Uint8Array {
  if (parts.length === 1) return parts[0];
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** Valid for as long as the array is reachable. */
export function addressOf(array: ArrayBufferView): bigint {
  return Deno.UnsafePointer.value(Deno.UnsafePointer.of(array));
}

/** Where `needle` first occurs, or -1. */
export function search(haystack: Uint8Array, needle: Uint8Array): number {
  if (haystack.length < needle.length) return -1;
  const found = libc().memmem(haystack, BigInt(haystack.length), needle, BigInt(needle.length));
  return found ? Number(Deno.UnsafePointer.value(found) - addressOf(haystack)) : -1;
}
