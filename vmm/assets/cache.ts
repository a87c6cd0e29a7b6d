import { existsSync } from "node:fs";
import { sha256 } from "../sys/bytes.ts";
import { messageOf } from "../sys/errors.ts";
import { run } from "../sys/run.ts";

export const DEFAULT_CACHE_DIR = "/var/cache/brood";

export function cacheDirFromEnv(): string {
  return Deno.env.get("BROOD_CACHE_DIR") || DEFAULT_CACHE_DIR;
}

/** How long a superseded product stays after its last use. Another checkout or release may still want it. */
const KEEP_UNUSED_MS = 14 * 24 * 3600 * 1000;

export type Progress = (message: string) => void;

/** A directory of files that is slow to make. */
export interface Product {
  name: string;
  /** Completes "Making ...". */
  description: string;
  /** Everything that decides the content, as JSON. Other inputs make another product, beside this one. */
  inputs: unknown;
  build(workspace: Workspace): Promise<void>;
}

export interface Workspace {
  /** Becomes the product. */
  outDir: string;
  /** What `outDir` will be renamed to. */
  finalDir: string;
  /** Private, and removed afterwards. */
  scratchDir: string;
  progress: Progress;
}

/** Products on disk, shared by any number of processes and checkouts. A product is there whole or not at all. */
export class Cache {
  constructor(readonly dir: string, private readonly progress: Progress = () => {}) {}

  /** Where the product is, or will be. */
  pathOf({ name, inputs }: Product): string {
    return `${this.dir}/${name}-${sha256(JSON.stringify(inputs)).slice(0, 16)}`;
  }

  /** Returns the product's directory, having built it if need be. */
  async ensure(product: Product): Promise<string> {
    const path = this.pathOf(product);
    if (await markUsed(path)) return path;

    await Deno.mkdir(this.dir, { recursive: true });
    await Deno.chmod(this.dir, 0o755);
    // The kernel drops the lock when its holder dies, however it dies.
    using lock = await Deno.open(`${this.dir}/.${product.name}.lock`, { create: true, write: true, mode: 0o600 });
    if (!await lock.tryLock(true)) {
      this.progress(`Waiting for another process that is making ${product.description}`);
      await lock.lock(true);
    }
    if (await markUsed(path)) return path;

    await this.prune(product.name);
    this.progress(`Making ${product.description}`);
    await this.build(product, path);
    return path;
  }

  private async build(product: Product, path: string): Promise<void> {
    const workDir = await Deno.makeTempDir({ dir: this.dir, prefix: `.${product.name}.work-` });
    const outDir = `${workDir}/out`;
    const scratchDir = `${workDir}/scratch`;
    try {
      await Deno.mkdir(outDir);
      await Deno.mkdir(scratchDir);
      await product.build({ outDir, finalDir: path, scratchDir, progress: (message) => this.progress(`  ${message}`) });
      await seal(outDir);
      await Deno.rename(outDir, path);
    } catch (cause) {
      throw new Error(`Cannot make ${product.description}: ${messageOf(cause)}`, { cause });
    } finally {
      await Deno.remove(workDir, { recursive: true });
    }
  }

  /**
   * Removes what interrupted builds left, and stale products of this name. The one used last stays whatever its age,
   * since a server that started long ago may be running on it. The caller holds the name's lock.
   */
  private async prune(name: string): Promise<void> {
    const products: { path: string; usedAtMs: number }[] = [];
    for (const entry of await Array.fromAsync(Deno.readDir(this.dir))) {
      const path = `${this.dir}/${entry.name}`;
      if (entry.name.startsWith(`.${name}.work-`)) await Deno.remove(path, { recursive: true });
      if (entry.name.replace(/-[0-9a-f]{16}$/, "") !== name) continue;
      products.push({ path, usedAtMs: (await Deno.stat(path)).mtime!.getTime() });
    }
    for (const { path, usedAtMs } of products.sort((a, b) => b.usedAtMs - a.usedAtMs).slice(1)) {
      if (Date.now() - usedAtMs < KEEP_UNUSED_MS) continue;
      // Renamed first, so that an interrupted removal does not leave half a product.
      const doomed = `${this.dir}/.${name}.work-${crypto.randomUUID()}`;
      await Deno.rename(path, doomed);
      await Deno.remove(doomed, { recursive: true });
    }
  }
}

/** False if the product is absent. A cache that we may only read is no fault. */
async function markUsed(path: string): Promise<boolean> {
  await Deno.utime(path, new Date(), new Date()).catch(() => {});
  return existsSync(path);
}

/** Makes a product readable by the unprivileged VMs whatever the umask, and durable before it gets its name. */
async function seal(dir: string): Promise<void> {
  await run(["chmod", "-R", "a+rX", dir]);
  await run(["find", dir, "-type", "f", "-exec", "sync", "{}", "+"]);
}
