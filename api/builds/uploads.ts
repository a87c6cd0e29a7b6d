/** The archives that COPY steps read. A client names each by a hash of its own, so each team's are kept apart. */
import { createHmac } from "node:crypto";
import { explainFullDisk, isSameSecret, readRange } from "../../vmm/index.ts";
import { type Chunks, sha256 } from "../../vmm/sys/bytes.ts";
import { ifExists, namesIn, writeDurably } from "../../vmm/sys/files.ts";

const UPLOAD_URL_LIFE_MS = 3_600_000;

export interface UploadStore {
  /** Also counts as a use, which puts off its expiry. */
  has(key: string): Promise<boolean>;
  /** It appears whole or not at all. */
  write(key: string, content: Chunks): Promise<void>;
  read(key: string): Chunks;
  expire(unusedSince: Date): Promise<void>;
}

export function uploadKey(teamId: string, filesHash: string): string {
  return sha256(JSON.stringify([teamId, filesHash]));
}

export async function openUploadDirectory(dir: string): Promise<UploadStore> {
  await Deno.mkdir(dir, { recursive: true, mode: 0o700 });
  for (const name of await namesIn(dir)) if (name.includes(".")) await Deno.remove(`${dir}/${name}`);
  return {
    has: async (key) => await ifExists(Deno.utime(`${dir}/${key}`, new Date(), new Date()).then(() => true)) ?? false,
    write: (key, content) =>
      writeDurably(`${dir}/${key}`, content).catch((error) => Promise.reject(explainFullDisk(error))),
    read: (key) => readRange(`${dir}/${key}`, 0, Infinity),
    async expire(unusedSince): Promise<void> {
      // An upload must outlast the request for its build, however short the cache's life.
      const limitMs = Math.min(unusedSince.getTime(), Date.now() - 2 * UPLOAD_URL_LIFE_MS);
      for (const name of await namesIn(dir)) {
        const usedAt = (await ifExists(Deno.stat(`${dir}/${name}`)))?.mtime;
        if (usedAt && usedAt.getTime() < limitMs) await ifExists(Deno.remove(`${dir}/${name}`));
      }
    },
  };
}

/** The SDKs upload without their key, so the URL carries this in its place. */
export function uploadToken(
  secret: string,
  templateId: string,
  filesHash: string,
  expiresAtMs: number = Date.now() + UPLOAD_URL_LIFE_MS,
): string {
  const claim = JSON.stringify(["upload", templateId, filesHash, expiresAtMs]);
  return `${expiresAtMs}.${createHmac("sha256", secret).update(claim).digest("hex")}`;
}

export function isUploadToken(token: string, secret: string, templateId: string, filesHash: string): boolean {
  const expiresAtMs = parseInt(token, 10);
  return isSameSecret(token, uploadToken(secret, templateId, filesHash, expiresAtMs)) && expiresAtMs > Date.now();
}
