import { and, eq, gt, isNull, or, type SQL, sql } from "drizzle-orm";
import { Buffer } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import {
  type Credential,
  type CredentialSource,
  type KeyPair,
  newAuthority,
  type Placeholder,
  type RuleOwner,
} from "../../vmm/index.ts";
import { randomId, randomSecret } from "../../vmm/sys/random-id.ts";
import { type Database, isOutage } from "../db/database.ts";
import { type SecretRow, secrets, serverKeys } from "../db/schema/index.ts";
import { ApiError, invalid, notFound } from "../errors.ts";
import { type Page, Pager, type PageRequest } from "../paging.ts";
import { newSigningKey, WorkloadIdentity } from "./identity.ts";
import { Keyring, type KeySource } from "./keyring.ts";
import { serverKey } from "./server-keys.ts";

const ID_PREFIX = "sec_";
const MAX_SECRETS = 10_000;
const MAX_VALUE_BYTES = 64 * 1024;
const METADATA_LIMITS = { entries: 32, keyBytes: 128, valueBytes: 1024, totalBytes: 8192 };
/** A running sandbox asks again after this long, so it soon has a new version. */
const VALUE_VALID_MS = 3000;
const RESEALED_AT_ONCE = 100;

export interface SecretVersion {
  value: string;
  metadata?: Record<string, string>;
}

export interface NewSecret extends SecretVersion {
  name: string;
  randomizedPlaceholder?: boolean;
}

/** The owner of teams' secrets and the server's own keys. A value leaves it only for a header rule. */
export class Secrets implements CredentialSource {
  readonly identity: WorkloadIdentity;
  readonly authority: () => Promise<KeyPair>;
  readonly #keyring: Keyring;

  constructor(private readonly db: Database, keys: KeySource, issuer: string, private readonly log: Logger) {
    const keyring = this.#keyring = new Keyring(keys);
    this.authority = serverKey(db, keyring, "authority", newAuthority);
    this.identity = new WorkloadIdentity(issuer, serverKey(db, keyring, "identity", newSigningKey));
  }

  async create(teamId: string, request: NewSecret, idempotencyKey?: string): Promise<SecretRow> {
    const { value, metadata = {}, randomizedPlaceholder = false } = checked(request);
    const [id, name] = [ID_PREFIX + randomId(), request.name.toLowerCase()];
    if (name.startsWith(ID_PREFIX)) throw invalid(`A secret's name cannot start with ${ID_PREFIX}, as ids do`);
    if (await this.db.$count(secrets, eq(secrets.teamId, teamId)) >= MAX_SECRETS) {
      throw new ApiError("conflict", `A team may have ${MAX_SECRETS} secrets`, { errorCode: "secret_limit_reached" });
    }
    const randomName = randomizedPlaceholder ? randomSecret() : null;
    const values = {
      id,
      teamId,
      name,
      randomName,
      metadata,
      idempotencyKey,
      sealed: await this.#keyring.seal(id, value),
    };
    const [row] = await this.db.insert(secrets).values(values).onConflictDoNothing().returning();
    if (row) return row;
    const existing = await this.get(teamId, name);
    const isRepeat = existing.idempotencyKey === idempotencyKey && isDeepStrictEqual(existing.metadata, metadata)
      && (existing.randomName !== null) === randomizedPlaceholder;
    if (isRepeat) return existing;
    throw new ApiError("conflict", `There is already a secret named ${name}`);
  }

  async update(teamId: string, reference: string, request: SecretVersion): Promise<SecretRow> {
    const { value, metadata } = checked(request);
    const { id } = await this.get(teamId, reference);
    const sealed = await this.#keyring.seal(id, value);
    const changes = { sealed, metadata, version: sql`${secrets.version} + 1`, updatedAt: new Date() };
    return found(reference, await this.db.update(secrets).set(changes).where(eq(secrets.id, id)).returning());
  }

  /** `reference` is an id or a name. */
  async get(teamId: string, reference: string): Promise<SecretRow> {
    return found(reference, await this.db.select().from(secrets).where(named(teamId, reference)));
  }

  async list(teamId: string, request: PageRequest): Promise<Page<SecretRow>> {
    const pager = new Pager(request, secrets.createdAt, secrets.id);
    const rows = await this.db.select().from(secrets).where(and(eq(secrets.teamId, teamId), pager.where))
      .orderBy(...pager.orderBy).limit(pager.limit);
    return pager.page(rows, ({ createdAt, id }) => [createdAt, id]);
  }

  async delete(teamId: string, reference: string): Promise<void> {
    found(reference, await this.db.delete(secrets).where(named(teamId, reference)).returning());
  }

  async lookUpCredential(
    owner: RuleOwner & { executionId: string },
    { kind, name }: Placeholder,
  ): Promise<Credential | undefined> {
    try {
      if (kind === "token") return await this.identity.tokenFor(owner, name);
      const matches = kind === "random"
        ? eq(secrets.randomName, name)
        : and(eq(secrets.name, name), isNull(secrets.randomName));
      const [row] = await this.db.select().from(secrets).where(and(eq(secrets.teamId, owner.teamId), matches));
      return row && { name: row.name, value: await this.#keyring.open(row.id, row.sealed), validForMs: VALUE_VALID_MS };
    } catch (err) {
      if (isOutage(err)) throw err;
      this.log.error({ err, sandboxId: owner.sandboxId }, "Cannot fill a header rule's placeholder");
    }
  }

  /** Encrypts everything under the first key, after making a new one if it can. Gives how many values changed. */
  async rotateKey(): Promise<number> {
    const keyring = this.#keyring;
    await keyring.source.addKey?.();
    let count = 0;
    for (const table of [serverKeys, secrets]) {
      const after = (id: string): Promise<{ id: string; sealed: string }[]> =>
        this.db.select({ id: table.id, sealed: table.sealed }).from(table).where(gt(sql`${table.id}`, id))
          .orderBy(table.id).limit(RESEALED_AT_ONCE);
      for (let rows = await after(""); rows.length > 0; rows = await after(rows.at(-1)!.id)) {
        for (const { id, sealed } of rows.filter(({ sealed }) => !keyring.isUnderFirstKey(sealed))) {
          const resealed = await keyring.seal(id, await keyring.open(id, sealed));
          // Not over a version that has come meanwhile.
          await this.db.update(table).set({ sealed: resealed }).where(and(eq(table.id, id), eq(table.sealed, sealed)));
          count++;
        }
      }
    }
    return count;
  }
}

function named(teamId: string, reference: string): SQL | undefined {
  return and(eq(secrets.teamId, teamId), or(eq(secrets.id, reference), eq(secrets.name, reference.toLowerCase())));
}

function found(reference: string, [row]: SecretRow[]): SecretRow {
  if (!row) throw notFound("The secret", reference);
  return row;
}

function checked<Request extends SecretVersion>(request: Request): Request {
  if (Buffer.byteLength(request.value) > MAX_VALUE_BYTES) {
    throw invalid(`A secret's value is at most ${MAX_VALUE_BYTES / 1024} KiB`);
  }
  const { entries, keyBytes, valueBytes, totalBytes } = METADATA_LIMITS;
  const sizes = Object.entries(request.metadata ?? {}).map((pair) => pair.map((text) => Buffer.byteLength(text)));
  const isTooLarge = sizes.length > entries || sizes.some(([key, value]) => key > keyBytes || value > valueBytes)
    || sizes.flat().reduce((sum, size) => sum + size, 0) > totalBytes;
  if (!isTooLarge) return request;
  const limits = `${entries} entries and ${totalBytes} bytes, with keys of ${keyBytes} and values of ${valueBytes}`;
  throw invalid(`A secret's metadata is at most ${limits}`);
}
