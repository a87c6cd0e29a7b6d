import { existsSync } from "node:fs";
import { mkdtempDisposable } from "node:fs/promises";
import { sha256 } from "../sys/bytes.ts";
import { messageOf } from "../sys/errors.ts";
import { namesIn } from "../sys/files.ts";
import { DEFAULT_CACHE_DIR } from "../sys/package-files.ts";
import { run } from "../sys/run.ts";

export function cacheDirFromEnv(): string {
  return Deno.env.get("BROOD_CACHE_DIR") || DEFAULT_CACHE_DIR;
}

/** How long a superseded artifact stays after its last use. Another checkout or release may still want it. */
const KEEP_UNUSED_MS = 14 * 24 * 3600 * 1000;

export type Progress = (message: string) => void;

/** A directory of files that is slow to make. */
export interface Artifact {
  name: string;
  /** Completes "Making ...". */
  description: string;
  /** Everything that decides the content, as JSON. Other inputs make another artifact, beside this one. */
  inputs: unknown;
  build(workspace: Workspace): Promise<void>;
}

export interface Workspace {
  /** Becomes the artifact. */
  outDir: string;
  /** What `outDir` will be renamed to. */
  finalDir: string;
  /** Private, and removed afterwards. */
  scratchDir: string;
  progress: Progress;
}

/** Artifacts on disk, shared by any number of processes and checkouts. An artifact is there whole or not at all. */
export class Cache {
  constructor(readonly dir: string, private readonly progress: Progress = () => {}) {}

  /** Where the artifact is, or will be. */
  pathOf({ name, inputs }: Artifact): string {
    return `${this.dir}/${name}-${sha256(JSON.stringify(inputs)).slice(0, 16)}`;
  }

  /** The artifact's directory, if it has been built. */
  async find(artifact: Artifact): Promise<string | undefined> {
    const path = this.pathOf(artifact);
    return await markUsed(path) ? path : undefined;
  }

  /** Returns the artifact's directory, having built it if need be. */
  async ensure(artifact: Artifact): Promise<string> {
    const path = this.pathOf(artifact);
    if (await markUsed(path)) return path;

    await Deno.mkdir(this.dir, { recursive: true });
    await Deno.chmod(this.dir, 0o755);
    // The kernel drops the lock when its holder dies, however it dies.
    using lock = await Deno.open(`${this.dir}/.${artifact.name}.lock`, { create: true, write: true, mode: 0o600 });
    if (!await lock.tryLock(true)) {
      this.progress(`Waiting for another process that is making ${artifact.description}`);
      await lock.lock(true);
    }
    if (await markUsed(path)) return path;

    await this.prune(artifact.name);
    this.progress(`Making ${artifact.description}`);
    await this.build(artifact, path);
    return path;
  }

  private async build(artifact: Artifact, path: string): Promise<void> {
    await using workDir = await mkdtempDisposable(`${this.dir}/.${artifact.name}.work-`);
    const [outDir, scratchDir] = [`${workDir.path}/out`, `${workDir.path}/scratch`];
    try {
      await Deno.mkdir(outDir);
      await Deno.mkdir(scratchDir);
      const progress: Progress = (message) => this.progress(`  ${message}`);
      await artifact.build({ outDir, finalDir: path, scratchDir, progress });
      await makeReadableAndSync(outDir);
      await Deno.rename(outDir, path);
    } catch (cause) {
      throw new Error(`Cannot make ${artifact.description}: ${messageOf(cause)}`, { cause });
    }
  }

  /**
   * Removes what interrupted builds left, and stale artifacts of this name. The one used last stays whatever its age,
   * since a server that started long ago may be running on it. The caller holds the name's lock.
   */
  private async prune(name: string): Promise<void> {
    const artifacts: { path: string; usedAtMs: number }[] = [];
    for (const entry of await namesIn(this.dir)) {
      const path = `${this.dir}/${entry}`;
      if (entry.startsWith(`.${name}.work-`)) await Deno.remove(path, { recursive: true });
      if (entry.replace(/-[0-9a-f]{16}$/, "") !== name) continue;
      artifacts.push({ path, usedAtMs: (await Deno.stat(path)).mtime!.getTime() });
    }
    for (const { path, usedAtMs } of artifacts.sort((a, b) => b.usedAtMs - a.usedAtMs).slice(1)) {
      if (Date.now() - usedAtMs < KEEP_UNUSED_MS) continue;
      // Renamed first, so that an interrupted removal does not leave half an artifact.
      const trash = `${this.dir}/.${name}.work-${crypto.randomUUID()}`;
      await Deno.rename(path, trash);
      await Deno.remove(trash, { recursive: true });
    }
  }
}

/** False if the artifact is absent. A cache that we may only read is no fault. */
async function markUsed(path: string): Promise<boolean> {
  await Deno.utime(path, new Date(), new Date()).catch(() => {});
  return existsSync(path);
}

/** Makes an artifact readable by the unprivileged VMs whatever the umask, and durable before it gets its name. */
async function makeReadableAndSync(dir: string): Promise<void> {
  await run(["chmod", "-R", "a+rX", dir]);
  await run(["find", dir, "-type", "f", "-exec", "sync", "{}", "+"]);
}
