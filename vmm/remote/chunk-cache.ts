import { crc32 } from "node:zlib";
import { PositionalFile } from "../layers/positional-file.ts";

/** `v1_<key>_<CRC-32 of the content>`. Other files in the directory are left alone. */
const FILE_NAME = /^v1_([\w.-]+)_(\d+)$/;
const DISK_BLOCK_BYTES = 4096;

interface Chunk {
  checksum: number;
  sizeBytes: number;
  /** Chunks are not synced, so one from before a restart may be torn. It is checked on first use. */
  trusted: boolean;
}

/**
 * Small immutable pieces of data, a file each, that never take more than `capacityBytes` of disk. The least recently
 * read go first. Whatever goes wrong in here is a miss: the cache never fails a read.
 */
export class ChunkCache {
  /** Coldest first. */
  readonly #chunks = new Map<string, Chunk>();
  /** Served from memory meanwhile. Deleting a chunk leaves its key here without its bytes. */
  readonly #writing = new Map<string, Uint8Array | undefined>();
  /** Includes the chunks being written. */
  #usedBytes = 0;
  #loading?: Promise<void>;

  constructor(private readonly dir: string, private readonly capacityBytes: number) {}

  /** Takes in what earlier processes left. Await it before any other call; it only runs once. */
  load(): Promise<void> {
    return this.#loading ??= this.#load().catch((error) => {
      this.#loading = undefined;
      throw error;
    });
  }

  has(key: string): boolean {
    return this.#chunks.has(key) || this.#writing.has(key);
  }

  /** Fills `target` from `offset` of a chunk, and says whether it could. A promise means a wait for the disk. */
  read(key: string, target: Uint8Array, offset: number): boolean | Promise<boolean> {
    const chunk = this.#chunks.get(key);
    if (!chunk) {
      const bytes = this.#writing.get(key);
      if (bytes) target.set(bytes.subarray(offset, offset + target.length));
      return bytes !== undefined;
    }
    this.#chunks.delete(key);
    this.#chunks.set(key, chunk);
    const miss = () => {
      this.delete(key);
      return false;
    };
    try {
      using file = new PositionalFile(this.#path(key, chunk));
      const reading = chunk.trusted ? file.read(target, offset) : checkAndRead(file, chunk, target, offset);
      return reading ? reading.then(() => true, miss) : true;
    } catch {
      return miss();
    }
  }

  /** Keeps the chunk if it can. `key` is made of letters, digits, dots and dashes. */
  async write(key: string, bytes: Uint8Array): Promise<void> {
    const chunk = { checksum: crc32(bytes), sizeBytes: bytes.length, trusted: true };
    if (this.has(key) || !this.#makeRoom(diskBytes(chunk))) return;
    this.#usedBytes += diskBytes(chunk);
    this.#writing.set(key, bytes);
    const writing = Deno.writeFile(this.#path(key, chunk), bytes, { mode: 0o600 });
    const isWritten = await writing.then(() => true, () => false);
    if (isWritten && this.#writing.get(key)) this.#keep(key, chunk);
    else this.#remove(key, chunk);
    this.#writing.delete(key);
  }

  delete(key: string): void {
    const chunk = this.#chunks.get(key);
    if (chunk) this.#remove(key, chunk);
    if (this.#writing.has(key)) this.#writing.set(key, undefined);
  }

  /** For a subclass to hear of each file that comes and goes. */
  protected kept(_key: string, _checksum: number): void {}
  protected dropped(_key: string): void {}

  async #load(): Promise<void> {
    await Deno.mkdir(this.dir, { recursive: true, mode: 0o700 });
    const found: { key: string; chunk: Chunk; writtenAt: number }[] = [];
    for await (const { name } of Deno.readDir(this.dir)) {
      const [, key, checksum] = FILE_NAME.exec(name) ?? [];
      if (!key) continue;
      const { size, mtime } = await Deno.stat(`${this.dir}/${name}`);
      found.push({ key, chunk: { checksum: Number(checksum), sizeBytes: size, trusted: false }, writtenAt: +mtime! });
    }
    for (const { key, chunk } of found.sort((a, b) => a.writtenAt - b.writtenAt)) {
      if (this.#chunks.has(key)) this.delete(key);
      this.#keep(key, chunk);
      this.#usedBytes += diskBytes(chunk);
    }
    this.#makeRoom(0);
  }

  #keep(key: string, chunk: Chunk): void {
    this.#chunks.set(key, chunk);
    this.kept(key, chunk.checksum);
  }

  #remove(key: string, chunk: Chunk): void {
    this.#chunks.delete(key);
    this.#usedBytes -= diskBytes(chunk);
    try {
      this.dropped(key);
      Deno.removeSync(this.#path(key, chunk));
    } catch {
      // Never written, or the operator has emptied the directory.
    }
  }

  #makeRoom(bytes: number): boolean {
    const fits = () => this.#usedBytes + bytes <= this.capacityBytes;
    for (const [key, chunk] of this.#chunks) {
      if (fits()) break;
      this.#remove(key, chunk);
    }
    return fits();
  }

  #path(key: string, chunk: Chunk): string {
    return chunkPath(this.dir, key, chunk.checksum);
  }
}

export function chunkPath(dir: string, key: string, checksum: number): string {
  return `${dir}/v1_${key}_${checksum}`;
}

function diskBytes({ sizeBytes }: Chunk): number {
  return Math.ceil(sizeBytes / DISK_BLOCK_BYTES) * DISK_BLOCK_BYTES;
}

export async function checkAndRead(
  file: PositionalFile,
  chunk: Chunk,
  target: Uint8Array,
  offset: number,
): Promise<void> {
  const bytes = new Uint8Array(chunk.sizeBytes);
  await file.read(bytes, 0);
  if (crc32(bytes) !== chunk.checksum) throw new Error(`${file.path} is torn`);
  chunk.trusted = true;
  target.set(bytes.subarray(offset, offset + target.length));
}
