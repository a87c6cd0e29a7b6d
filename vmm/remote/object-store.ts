// Importing the S3 client costs time and memory: only import this module, dynamically, once a store is configured.
import * as s3 from "@aws-sdk/client-s3";
import { Buffer } from "node:buffer";
import { Agent } from "node:https";
import type { TLSSocket } from "node:tls";
import { messageOf, VmmError } from "../sys/errors.ts";
import { type RetryLimits, withRetries } from "../sys/retry.ts";
import { patchTlsSocket } from "../sys/tls-workarounds.ts";
import type { RemoteObject } from "./cached-source.ts";

export interface StoreOptions {
  /** Absent for Amazon S3 itself. */
  endpoint?: string;
  region: string;
  bucket: string;
  /** Put before every key. Empty, or ending in a slash. */
  prefix: string;
  /** Without it, the bucket is in the path at an `endpoint`, and in the host name at Amazon. */
  addressing?: "path" | "virtual-host";
  /** Takes and renews credentials as AWS's own tools do, in place of the keys below. It may ask a metadata service. */
  usesRole?: boolean;
  accessKeyId?: string;
  secretAccessKey?: string;
  sessionToken?: string;
}

export interface ListedObject {
  key: string;
  sizeBytes: number;
  modifiedAt: Date;
}

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Someone is waiting for these calls, and should soon hear of an outage. */
const QUICK: RetryLimits = { totalMs: 10_000, attemptMs: 5000 };
const TRANSFER: RetryLimits = { totalMs: 120_000, attemptMs: 60_000 };
const MIN_PART_BYTES = 8 * 1024 * 1024;
const MAX_PARTS = 10_000;
const MAX_CONNECTIONS = 64;
/** Amazon answers 301 for a bucket of another region. */
const REFUSALS = [301, 401, 403, 404];
const REFUSALS_WITH_400 = /^(AuthorizationHeaderMalformed|ExpiredToken|InvalidToken|InvalidBucketName)$/;

class PatchedAgent extends Agent {
  override createConnection(...args: Parameters<Agent["createConnection"]>): TLSSocket {
    return patchTlsSocket(super.createConnection(...args) as TLSSocket);
  }
}

/** One bucket of an S3-compatible store. Calls are retried, have a time limit, and fail with a `VmmError`. */
export class ObjectStore {
  readonly #client: s3.S3Client;

  constructor(private readonly options: StoreOptions) {
    const { endpoint, region, addressing, usesRole, accessKeyId = "", secretAccessKey = "", sessionToken } = options;
    this.#client = new s3.S3Client({
      endpoint,
      region,
      forcePathStyle: addressing ? addressing === "path" : endpoint !== undefined,
      // With keys and a mode the client never asks a metadata service, and the last keeps ~/.aws from redirecting it.
      credentials: usesRole ? undefined : { accessKeyId, secretAccessKey, sessionToken },
      defaultsMode: "standard",
      ignoreConfiguredEndpointUrls: true,
      // Retries are ours, since they must also cover a body that breaks off.
      maxAttempts: 1,
      requestHandler: { httpsAgent: new PatchedAgent({ keepAlive: true, maxSockets: MAX_CONNECTIONS }) },
      // Not every store knows the newer checksum headers. The signature covers each body anyway.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
    });
  }

  /** Undefined if there is no such object. */
  async find(key: string): Promise<RemoteObject | undefined> {
    const command = new s3.HeadObjectCommand(this.#address(key));
    const head = await this.#send(`look up ${key}`, QUICK, command).catch(ignoreNotFound);
    return head ? this.#object(key, head.ContentLength!) : undefined;
  }

  /** The object appears whole or not at all. Returns its size. One of over 78 GiB needs `maxBytes`. */
  async put(key: string, chunks: Chunks, signal?: AbortSignal, maxBytes = 0): Promise<number> {
    const parts = inParts(chunks, Math.max(MIN_PART_BYTES, Math.ceil(maxBytes / MAX_PARTS)));
    const first = (await parts.next()).value ?? Buffer.alloc(0);
    if (first.length >= MIN_PART_BYTES) return await this.#putInParts(key, first, parts, signal);
    const command = new s3.PutObjectCommand({ ...this.#address(key), Body: first });
    await this.#send(`write ${key}`, { ...TRANSFER, signal }, command);
    return first.length;
  }

  /** Succeeds also if there is no such object, for which Google's store answers 404. */
  async delete(key: string): Promise<void> {
    await this.#send(`delete ${key}`, QUICK, new s3.DeleteObjectCommand(this.#address(key))).catch(ignoreNotFound);
  }

  async *list(prefix: string, pageSize = 1000): AsyncGenerator<ListedObject> {
    const { Bucket, Key: Prefix } = this.#address(prefix);
    let ContinuationToken: string | undefined;
    do {
      const command = new s3.ListObjectsV2Command({ Bucket, Prefix, ContinuationToken, MaxKeys: pageSize });
      const page = await this.#send(`list ${prefix}`, QUICK, command);
      for (const { Key, Size, LastModified } of page.Contents ?? []) {
        yield { key: Key!.slice(this.options.prefix.length), sizeBytes: Size!, modifiedAt: LastModified! };
      }
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  close(): void {
    this.#client.destroy();
  }

  #object(key: string, sizeBytes: number): RemoteObject {
    return {
      name: `${key} in the object store`,
      sizeBytes,
      fetchRange: async (offset, length, abortSignal) => {
        const range = `${offset}-${offset + length - 1}`;
        const command = new s3.GetObjectCommand({ ...this.#address(key), Range: `bytes=${range}` });
        const { Body, ContentRange } = await this.#client.send(command, { abortSignal }).catch(explain(`read ${key}`));
        const bytes = await Body!.transformToByteArray();
        if (ContentRange === `bytes ${range}/${sizeBytes}` || length === sizeBytes) return bytes;
        throw new VmmError("invalid", `The object store did not send bytes ${range}/${sizeBytes} of ${key}`);
      },
    };
  }

  async #putInParts(key: string, first: Buffer, rest: AsyncGenerator<Buffer>, signal?: AbortSignal): Promise<number> {
    const [action, limits] = [`write ${key}`, { ...TRANSFER, signal }];
    const { UploadId } = await this.#send(action, limits, new s3.CreateMultipartUploadCommand(this.#address(key)));
    const upload = { ...this.#address(key), UploadId };
    const Parts: s3.CompletedPart[] = [];
    let sizeBytes = 0;
    try {
      for (let Body: Buffer | undefined = first; Body;) {
        const PartNumber = Parts.length + 1;
        if (PartNumber > MAX_PARTS) throw new VmmError("invalid", `${key} is over the limit of ${sizeBytes} bytes`);
        const command = new s3.UploadPartCommand({ ...upload, PartNumber, Body });
        sizeBytes += Body.length;
        // The next part is made while this one travels.
        const [{ ETag }, next] = await Promise.all([this.#send(action, limits, command), rest.next()]);
        Parts.push({ PartNumber, ETag });
        Body = next.value as Buffer | undefined;
      }
      const complete = new s3.CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } });
      await this.#send(action, limits, complete);
      return sizeBytes;
    } catch (error) {
      await rest.return(undefined).catch(() => {});
      await this.#send(action, { ...QUICK, attempts: 1 }, new s3.AbortMultipartUploadCommand(upload)).catch(() => {});
      throw error;
    }
  }

  #address(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.options.bucket, Key: this.options.prefix + key };
  }

  #send<Input extends s3.ServiceInputTypes, Output extends s3.ServiceOutputTypes>(
    action: string,
    limits: RetryLimits,
    command: s3.$Command<Input, Output, s3.S3ClientResolvedConfig, s3.ServiceInputTypes, s3.ServiceOutputTypes>,
  ): Promise<Output> {
    const attempt = (abortSignal: AbortSignal) => this.#client.send(command, { abortSignal }).catch(explain(action));
    return withRetries(`${action} in the object store`, limits, attempt);
  }
}

function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof VmmError && error.code === "not_found")) throw error;
}

/** Turns the refusals that no retry would change into `VmmError`s. */
function explain(action: string): (cause: unknown) => never {
  return (cause) => {
    const { name, $metadata } = cause as Partial<s3.S3ServiceException>;
    const status = $metadata?.httpStatusCode;
    if (!REFUSALS.includes(status!) && !REFUSALS_WITH_400.test(name ?? "")) throw cause;
    // The client learns the store's time from a refusal of its own, so the next attempt passes.
    if (name === "RequestTimeTooSkewed") throw cause;
    const message = `The object store refused to ${action}, with status ${status}: ${messageOf(cause)}`;
    throw new VmmError(status === 404 && name !== "NoSuchBucket" ? "not_found" : "forbidden", message, { cause });
  };
}

/** All but the last have exactly that size, as Cloudflare R2 demands. */
async function* inParts(chunks: Chunks, partBytes: number): AsyncGenerator<Buffer, undefined> {
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  for await (let chunk of chunks) {
    while (heldBytes + chunk.length >= partBytes) {
      yield Buffer.concat([...held, chunk], partBytes);
      chunk = chunk.subarray(partBytes - heldBytes);
      [held, heldBytes] = [[], 0];
    }
    held.push(chunk);
    heldBytes += chunk.length;
  }
  if (heldBytes > 0) yield Buffer.concat(held);
}
