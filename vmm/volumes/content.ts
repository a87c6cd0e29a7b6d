/**
 * A shared volume's files, for its content API. Guests change them meanwhile, and are hostile. The filesystem is mounted
 * so that the kernel follows no link, and links are resolved here as if the volume were the root.
 */
import { constants, type Stats } from "node:fs";
import * as fs from "node:fs/promises";
import { posix } from "node:path";
import type { Chunks } from "../sys/bytes.ts";
import { VmmError, type VmmErrorCode } from "../sys/errors.ts";
import { ifExists, syncPath } from "../sys/files.ts";

const MAX_LINKS = 40;
const MAX_LISTED = 100_000;
const READ_BYTES = 2 ** 20;
/** As in E2B: nobody's in particular, and open to every user of a guest. */
const DEFAULTS = { uid: 9090, gid: 9090, fileMode: 0o666, directoryMode: 0o777 };

const FAULTS: Record<string, [VmmErrorCode, string]> = {
  ENOENT: ["not_found", "was not found"],
  EEXIST: ["conflict", "exists already"],
  ENOTDIR: ["invalid", "is not a directory, or is inside a file"],
  EISDIR: ["invalid", "is a directory"],
  ENXIO: ["invalid", "is not a regular file"],
  EACCES: ["invalid", "is not a regular file"],
  ELOOP: ["invalid", "leads through too many links"],
  ENAMETOOLONG: ["invalid", "is too long"],
  ENOSPC: ["disk_full", "does not fit: the volume is full"],
};

export interface Ownership {
  uid?: number;
  gid?: number;
  mode?: number;
}

export interface VolumeEntry {
  /** From the volume's root. */
  path: string;
  stats: Stats;
  target?: string;
}

export class VolumeContent {
  constructor(private readonly root: string) {}

  /** Of a link, the link itself. */
  stat(path: string): Promise<VolumeEntry> {
    return this.#at(path, "link", (real, shown) => entryAt(real, shown));
  }

  /** Each directory is followed by its contents. */
  list(path: string, depth: number): Promise<VolumeEntry[]> {
    const entries: VolumeEntry[] = [];
    async function add(real: string, shown: string, depth: number): Promise<void> {
      for (const name of (await fs.readdir(real)).sort()) {
        const entry = await ifExists(entryAt(`${real}/${name}`, posix.join(shown, name)));
        if (entry && entries.push(entry) > MAX_LISTED) {
          throw new VmmError("invalid", `A listing may have ${MAX_LISTED} entries at most`);
        }
        if (entry?.stats.isDirectory() && depth > 1) await ifExists(add(`${real}/${name}`, entry.path, depth - 1));
      }
    }
    return this.#at(path, "target", (real, shown) => add(real, shown, depth).then(() => entries));
  }

  read(path: string): Promise<{ sizeBytes: number; content: Chunks }> {
    return this.#at(path, "target", async (real) => {
      const [file, { size }] = await openRegular(real, constants.O_RDONLY);
      if (size === 0) await file.close();
      const content = size === 0
        ? new Blob().stream()
        : file.createReadStream({ end: size - 1, highWaterMark: READ_BYTES });
      return { sizeBytes: size, content };
    });
  }

  /** With `force` it makes the parents, and replaces a file that is there. It is on stable storage when this returns. */
  write(path: string, content: Chunks, { force, ...given }: Ownership & { force?: boolean }): Promise<VolumeEntry> {
    return this.#at(path, "target", async (real, shown) => {
      if (force) await this.#makeParents(real, given);
      const isNew = !await ifExists(fs.lstat(real));
      const flags = constants.O_WRONLY | constants.O_CREAT | (force ? constants.O_TRUNC : constants.O_EXCL);
      const [opened] = await openRegular(real, flags);
      await using file = opened;
      for await (const chunk of content) await file.appendFile(chunk);
      await setOwnership(real, isNew ? withDefaults(given, DEFAULTS.fileMode) : given);
      await file.sync();
      return await entryAt(real, shown);
    });
  }

  /** With `force` it makes the parents, and leaves a directory that is there as it is. */
  makeDirectory(path: string, { force, ...given }: Ownership & { force?: boolean }): Promise<VolumeEntry> {
    return this.#at(path, "target", async (real, shown) => {
      if (force) await this.#makeParents(real, given);
      if (!force || !(await ifExists(fs.lstat(real)))?.isDirectory()) {
        await fs.mkdir(real);
        await setOwnership(real, withDefaults(given, DEFAULTS.directoryMode));
        await syncPath(this.root);
      }
      return await entryAt(real, shown);
    });
  }

  update(path: string, ownership: Ownership): Promise<VolumeEntry> {
    return this.#at(path, "target", (real, shown) => setOwnership(real, ownership).then(() => entryAt(real, shown)));
  }

  remove(path: string): Promise<void> {
    return this.#at(path, "link", async (real) => {
      if (real === this.root) throw new VmmError("invalid", "A volume's root cannot be removed");
      await Deno.remove(real, { recursive: true });
    });
  }

  async #at<T>(path: string, wanted: "link" | "target", work: (real: string, shown: string) => Promise<T>): Promise<T> {
    const shown = posix.resolve("/", path);
    try {
      return await work(await this.#resolve(shown, wanted), shown);
    } catch (error) {
      const [code, fault] = FAULTS[(error as NodeJS.ErrnoException).code ?? ""] ?? [];
      throw code ? new VmmError(code, `The path ${JSON.stringify(shown.slice(0, 200))} ${fault}`) : error;
    }
  }

  /** The result has no `..` in it, so it stays below the root whatever is renamed meanwhile. */
  async #resolve(path: string, wanted: "link" | "target"): Promise<string> {
    const [done, rest]: string[][] = [[], path.split("/")];
    for (let links = 0; rest.length > 0;) {
      const name = rest.shift()!;
      if (name === "..") done.pop();
      if (["", ".", ".."].includes(name)) continue;
      const isKept = wanted === "link" && rest.length === 0;
      const target = isKept
        ? undefined
        : await fs.readlink([this.root, ...done, name].join("/")).catch(() => undefined);
      if (target === undefined) done.push(name);
      else if (++links > MAX_LINKS) throw Object.assign(new Error(), { code: "ELOOP" });
      else {
        if (target.startsWith("/")) done.length = 0;
        rest.unshift(...target.split("/"));
      }
    }
    return [this.root, ...done].join("/");
  }

  async #makeParents(real: string, { uid, gid }: Ownership): Promise<void> {
    const parent = posix.dirname(real);
    if (real === this.root || await ifExists(fs.lstat(parent))) return;
    await this.#makeParents(parent, { uid, gid });
    // Another request may be making the same one.
    await fs.mkdir(parent).catch((error) => error.code === "EEXIST" || Promise.reject(error));
    await setOwnership(parent, withDefaults({ uid, gid }, DEFAULTS.directoryMode));
  }
}

async function entryAt(real: string, path: string): Promise<VolumeEntry> {
  const stats = await fs.lstat(real);
  return { path, stats, target: stats.isSymbolicLink() ? await fs.readlink(real) : undefined };
}

/** Opening a FIFO would otherwise wait for its other end. */
async function openRegular(real: string, flags: number): Promise<[fs.FileHandle, Stats]> {
  const file = await fs.open(real, flags | constants.O_NONBLOCK, 0o600);
  const stats = await file.stat();
  if (stats.isFile()) return [file, stats];
  await file.close();
  throw Object.assign(new Error(), { code: stats.isDirectory() ? "EISDIR" : "ENXIO" });
}

function withDefaults({ uid = DEFAULTS.uid, gid = DEFAULTS.gid, mode }: Ownership, defaultMode: number): Ownership {
  return { uid, gid, mode: mode ?? defaultMode };
}

/** The mode last, since a change of owner clears some of its bits. */
async function setOwnership(real: string, { uid, gid, mode }: Ownership): Promise<void> {
  if (uid !== undefined || gid !== undefined) await Deno.chown(real, uid ?? null, gid ?? null);
  if (mode !== undefined) await Deno.chmod(real, mode & 0o7777);
}
