import { VmmError } from "../../sys/errors.ts";
import { BLOCK_BYTES } from "./block-cache.ts";
import { decodeDirectory, encodeDirectory, type Link } from "./directory.ts";
import { type Inodes, type Kind, ROOT_INODE } from "./inodes.ts";

export interface Directory {
  inode: number;
  /** The root has none. */
  parent?: Directory;
  entries: Map<string, Entry>;
  isChanged: boolean;
}

interface Entry extends Link {
  /** Made by the layer that is being applied, or on the way to something that is. */
  isUpper?: boolean;
}

const MAX_NAME_BYTES = 255;
const MAX_SYMLINK_HOPS = 40;
const MAX_LINKS = 65_000;
const IMPLIED_DIRECTORY = { mode: 0o755, uid: 0, gid: 0, mtimeSeconds: 0, xattrs: new Map() };

/**
 * The names of an ext4 filesystem. Paths are looked up in it and never on the host, so `..` and symlinks cannot
 * lead out of the image. Directories are edited in memory, and each is written once, by `save`.
 */
export class FileTree {
  readonly #directories = new Map<number, Directory>();
  readonly root: Directory;

  constructor(private readonly inodes: Inodes) {
    this.root = this.#open(ROOT_INODE, undefined);
  }

  /** Follows symlinks. Gives nothing if the path is missing or is no directory. */
  findDirectory(path: string): Directory | undefined {
    return this.#walk(path, false);
  }

  /** Follows symlinks, and makes whatever is missing. */
  ensureDirectory(path: string): Directory {
    const directory = this.#walk(path, true);
    if (!directory) throw new VmmError("invalid", "Its parent is not a directory");
    return directory;
  }

  /** Gives the name a new inode. A directory that meets a directory keeps it, and its content. */
  create(directory: Directory, name: string, kind: Kind): number {
    const existing = directory.entries.get(name);
    if (kind === "directory" && existing?.kind === "directory") {
      existing.isUpper = true;
      return existing.inode;
    }
    const inode = this.inodes.create(kind, directory.inode);
    this.#put(directory, name, { inode, kind });
    if (kind === "directory") {
      this.#directories.set(inode, { inode, parent: directory, entries: new Map(), isChanged: true });
    }
    return inode;
  }

  link(directory: Directory, name: string, { inode, kind }: Link): void {
    if (kind === "directory") throw new VmmError("invalid", "It is a hard link to a directory");
    const links = this.inodes.links(inode) + 1;
    if (links > MAX_LINKS) throw new VmmError("invalid", `A file may have at most ${MAX_LINKS} hard links`);
    this.inodes.setLinks(inode, links);
    this.#put(directory, name, { inode, kind });
  }

  /** Removes what lower layers put at that name or under it. What this layer made stays, as whiteouts demand. */
  removeLower(directory: Directory, name: string): void {
    const entry = directory.entries.get(name);
    if (!entry?.isUpper) return this.#remove(directory, name);
    if (entry.kind === "directory") this.removeLowerChildren(this.#open(entry.inode, directory));
  }

  removeLowerChildren(directory: Directory): void {
    for (const name of directory.entries.keys()) this.removeLower(directory, name);
  }

  save(): void {
    for (const { inode, parent, entries, isChanged } of this.#directories.values()) {
      if (!isChanged) continue;
      const [self, above] = [inode, parent?.inode ?? inode].map((inode): Link => ({ inode, kind: "directory" }));
      const content = encodeDirectory([[".", self], ["..", above], ...entries]);
      this.inodes.write(inode, content, 0);
      this.inodes.dropBlocksFrom(inode, content.length / BLOCK_BYTES);
      const links = 2 + [...entries.values()].filter(({ kind }) => kind === "directory").length;
      // On a directory, one link means "too many to count".
      this.inodes.setLinks(inode, links > MAX_LINKS ? 1 : links);
    }
  }

  #walk(path: string, creates: boolean): Directory | undefined {
    const ahead = path.split("/").reverse();
    let directory = this.root;
    let hops = 0;
    for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
      if (name === "..") directory = directory.parent ?? directory;
      if (name === "" || name === "." || name === "..") continue;
      if (creates && !directory.entries.has(name)) {
        this.inodes.setAttributes(this.create(directory, name, "directory"), IMPLIED_DIRECTORY);
      }
      const entry = directory.entries.get(name);
      if (entry?.kind === "symlink") {
        if (++hops > MAX_SYMLINK_HOPS) throw new VmmError("invalid", "Its path has too many symlinks");
        const target = this.inodes.read(entry.inode).toString("latin1");
        if (target.startsWith("/")) directory = this.root;
        ahead.push(...target.split("/").reverse());
      } else if (entry?.kind === "directory") {
        entry.isUpper ||= creates;
        directory = this.#open(entry.inode, directory);
      } else {
        return undefined;
      }
    }
    return directory;
  }

  #open(inode: number, parent: Directory | undefined): Directory {
    let directory = this.#directories.get(inode);
    if (!directory) {
      const entries = new Map(decodeDirectory(this.inodes.read(inode)));
      entries.delete(".");
      entries.delete("..");
      this.#directories.set(inode, directory = { inode, parent, entries, isChanged: false });
    }
    return directory;
  }

  #put(directory: Directory, name: string, link: Link): void {
    if (name.length > MAX_NAME_BYTES) throw new VmmError("invalid", `A name may have at most ${MAX_NAME_BYTES} bytes`);
    this.#remove(directory, name);
    directory.entries.set(name, { ...link, isUpper: true });
    directory.isChanged = true;
  }

  #remove(directory: Directory, name: string): void {
    const entry = directory.entries.get(name);
    if (!entry) return;
    directory.entries.delete(name);
    directory.isChanged = true;
    if (entry.kind === "directory") {
      const removed = this.#open(entry.inode, directory);
      for (const child of removed.entries.keys()) this.#remove(removed, child);
      this.#directories.delete(entry.inode);
    }
    const linksLeft = entry.kind === "directory" ? 0 : this.inodes.links(entry.inode) - 1;
    if (linksLeft > 0) this.inodes.setLinks(entry.inode, linksLeft);
    else this.inodes.free(entry.inode, entry.kind);
  }
}
