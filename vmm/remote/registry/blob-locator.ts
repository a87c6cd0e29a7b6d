import { readAll } from "../../sys/bytes.ts";
import { VmmError } from "../../sys/errors.ts";
import { RegistrySession, type RepositoryAddress } from "./session.ts";

/** Where a blob is. It is stored as JSON, so its fields only grow. One from an old release may hold credentials. */
export interface BlobLocator extends RepositoryAddress {
  digest: string;
  sizeBytes: number;
}

/** Reads parts of one blob, over connections and a token that it keeps. No digest vouches for a part. */
export class BlobRangeReader {
  readonly #session: RegistrySession;
  /** Where the registry last redirected us: asking there saves a round trip, until the link expires. */
  #redirectUrl: URL | undefined;

  constructor(private readonly blob: BlobLocator, silenceLimitMs?: number) {
    this.#session = new RegistrySession(blob, "pull", silenceLimitMs);
  }

  /** One attempt. It returns exactly those bytes, or throws a `VmmError`. */
  async read(offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
    if (length === 0) return new Uint8Array();
    const from = (target: string | URL) => this.#readFrom(target, offset, length, signal);
    const bytes = this.#redirectUrl && await from(this.#redirectUrl).catch(() => this.#redirectUrl = undefined);
    return bytes ?? await from(`blobs/${this.blob.digest}`);
  }

  close(): void {
    this.#session.close();
  }

  async #readFrom(target: string | URL, offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
    const { digest, sizeBytes, origin } = this.blob;
    const range = `${offset}-${offset + length - 1}`;
    const response = await this.#session.request(target, `layer ${digest}`, {
      headers: { range: `bytes=${range}` },
      signal,
    });
    const isThatRange = response.status === 206
      ? response.header("content-range") === `bytes ${range}/${sizeBytes}`
      : length === sizeBytes;
    if (!isThatRange) {
      response.discard();
      throw new VmmError("invalid", `${response.url.host} did not send bytes ${range}/${sizeBytes} of layer ${digest}`);
    }
    const bytes = await readAll(response.body, length, `A range of layer ${digest}`);
    if (bytes.length < length) throw new VmmError("unavailable", `${response.url.host} cut layer ${digest} short`);
    if (response.url.origin !== new URL(origin).origin) this.#redirectUrl = response.url;
    return bytes;
  }
}
