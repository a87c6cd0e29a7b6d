import { compactDecrypt, CompactEncrypt, decodeProtectedHeader } from "jose";
import { createHash } from "node:crypto";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { ApiError } from "../errors.ts";

const FORMAT_VERSION = 1;

/** Where the keys are kept: anywhere but the database. */
export interface KeySource {
  /** The first encrypts, and each decrypts. */
  keys: string[];
  /** Puts a new key first, durably. Absent if the operator's settings give the keys. */
  addKey?(): Promise<void>;
}

/** Encrypts values for the database, as JWE with AES-256-GCM. Each is bound to its row, so none can be moved. */
export class Keyring {
  constructor(readonly source: KeySource) {}

  requireKey(): string {
    const [key] = this.source.keys;
    if (key) return key;
    const message = "Secrets and header rules need BROOD_SECRET_KEYS, which this cluster's operator has not set";
    throw new ApiError("unsupported", message, { errorCode: "unsupported" });
  }

  seal(rowId: string, text: string): Promise<string> {
    const key = this.requireKey();
    return new CompactEncrypt(new TextEncoder().encode(text))
      .setProtectedHeader({ alg: "dir", enc: "A256GCM", kid: idOf(key), sub: rowId, version: FORMAT_VERSION })
      .encrypt(bytesOf(key));
  }

  async open(rowId: string, sealed: string): Promise<string> {
    this.requireKey();
    const { kid, sub, version } = decodeProtectedHeader(sealed);
    const key = this.source.keys.find((key) => idOf(key) === kid);
    if (!key) throw new ApiError("damaged", `${rowId} was encrypted with the key ${kid}, which this server lacks`);
    if (sub !== rowId || version !== FORMAT_VERSION) throw new ApiError("damaged", `${rowId} cannot be decrypted`);
    return new TextDecoder().decode((await compactDecrypt(sealed, bytesOf(key))).plaintext);
  }

  isUnderFirstKey(sealed: string): boolean {
    return decodeProtectedHeader(sealed).kid === idOf(this.requireKey());
  }
}

function bytesOf(key: string): Uint8Array {
  return createHash("sha256").update(`encryption ${key}`).digest();
}

function idOf(key: string): string {
  return sha256(`id ${key}`).slice(0, 12);
}
