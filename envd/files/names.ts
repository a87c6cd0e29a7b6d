/**
 * A file's name is any bytes, but the protocol carries only UTF-8. A byte that is not UTF-8 is written as U+FFFD and
 * two hex digits, and a path that holds such an escape names that byte.
 */
import { concat, cString, encode } from "../sys/bytes.ts";

const MARK = "\ufffd";
const ESCAPE = /\ufffd([89A-F][0-9A-F])/;
const MAX_CHARACTER_BYTES = 4;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function hasEscapes(path: string): boolean {
  return ESCAPE.test(path);
}

/** Different bytes give different texts. */
export function pathText(bytes: Uint8Array): string {
  const plain = decoder.decode(bytes);
  if (!plain.includes(MARK)) return plain;
  let text = "";
  for (let offset = 0; offset < bytes.length;) {
    const next = decoder.decode(bytes.subarray(offset, offset + MAX_CHARACTER_BYTES));
    const [character] = next;
    // A U+FFFD that is really in the name is escaped too, so that it cannot be taken for an escape.
    text += character === MARK ? MARK + bytes[offset].toString(16).toUpperCase() : character;
    offset += character === MARK ? 1 : encode(character).length;
  }
  // Where it cannot be, it stands for itself.
  return text.replace(/\ufffdEF\ufffdBF\ufffdBD(?![89A-F][0-9A-F])/g, MARK);
}

/** The bytes that a path names, and a NUL. */
export function cPath(path: string): Uint8Array {
  if (!hasEscapes(path)) return cString(path);
  return concat(`${path}\0`.split(ESCAPE).map((part, i) => i % 2 === 0 ? encode(part) : Uint8Array.fromHex(part)));
}
