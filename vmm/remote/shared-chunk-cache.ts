import { PositionalFile } from "../layers/positional-file.ts";
import { remove } from "../sys/files-sync.ts";
import { checkAndRead, ChunkCache, chunkPath } from "./chunk-cache.ts";

const MAX_TRUSTED = 65_536;

/** Which of how many processes this is. */
export interface CacheShare {
  number: number;
  count: number;
}

/**
 * One process's part of a cache that several use. Each keeps what it has fetched in a directory of its own, within an
 * equal share of the capacity, and reads the others' too, so that nothing is fetched once for each of them. It finds
 * theirs through `links/<key>`, a symbolic link that reads `<number>_<checksum>`.
 */
export class SharedChunkCache extends ChunkCache {
  /** The others' files that have been checked. */
  readonly #trusted = new Set<string>();

  constructor(private readonly rootDir: string, capacityBytes: number, private readonly share: CacheShare) {
    super(dirOf(rootDir, share.number), capacityBytes / share.count);
    Deno.mkdirSync(`${rootDir}/links`, { recursive: true, mode: 0o700 });
  }

  override has(key: string): boolean {
    return super.has(key) || this.#find(key) !== undefined;
  }

  override read(key: string, target: Uint8Array, offset: number): boolean | Promise<boolean> {
    const other = super.has(key) ? undefined : this.#find(key);
    if (!other) return super.read(key, target, offset);
    const miss = (): boolean => (this.dropped(key), false);
    try {
      using file = new PositionalFile(other.path);
      const reading = this.#trusted.has(other.path)
        ? file.read(target, offset)
        : this.#check(file, other.checksum, target, offset);
      return reading ? reading.then(() => true, miss) : true;
    } catch {
      return miss();
    }
  }

  override delete(key: string): void {
    if (!super.has(key)) this.dropped(key);
    super.delete(key);
  }

  protected override kept(key: string, checksum: number): void {
    try {
      Deno.symlinkSync(`${this.share.number}_${checksum}`, this.#linkOf(key));
    } catch {
      // Another process has it too, or the disk is full.
    }
  }

  protected override dropped(key: string): void {
    remove(this.#linkOf(key));
  }

  #find(key: string): { path: string; checksum: number } | undefined {
    try {
      const [number, checksum] = Deno.readLinkSync(this.#linkOf(key)).split("_").map(Number);
      return { path: chunkPath(dirOf(this.rootDir, number), key, checksum), checksum };
    } catch {
      return undefined;
    }
  }

  async #check(file: PositionalFile, checksum: number, target: Uint8Array, offset: number): Promise<void> {
    await checkAndRead(file, { checksum, sizeBytes: file.measureBytes(), trusted: false }, target, offset);
    if (this.#trusted.size === MAX_TRUSTED) this.#trusted.clear();
    this.#trusted.add(file.path);
  }

  #linkOf(key: string): string {
    return `${this.rootDir}/links/${key}`;
  }
}

function dirOf(rootDir: string, number: number): string {
  return number === 0 ? rootDir : `${rootDir}/${number}`;
}
