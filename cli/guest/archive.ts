/** Packs a local tree as tar, and unpacks one that a sandbox sent. */
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { extract, type Header, pack } from "tar-stream";
import { messageOf } from "../../vmm/sys/errors.ts";
import { CliError } from "../errors.ts";

/** A file, directory or link, and the name that it takes in the archive. */
export interface TreeEntry {
  path: string;
  name: string;
  info: Deno.FileInfo;
}

/** Without setuid and setgid: whoever runs the command would own the file that had them. */
const PERMISSION_BITS = 0o777;

/** Parents come before their children. Sockets, pipes and devices are left out, and named to `onSkip`. */
export async function* walkTree(path: string, name: string, onSkip: (path: string) => void): AsyncGenerator<TreeEntry> {
  const info = await Deno.lstat(path);
  if (!info.isFile && !info.isDirectory && !info.isSymlink) return onSkip(path);
  yield { path, name, info };
  if (!info.isDirectory) return;
  for await (const child of Deno.readDir(path)) {
    yield* walkTree(join(path, child.name), `${name}/${child.name}`, onSkip);
  }
}

export function packTree(entries: TreeEntry[], onBytes: (count: number) => void): AsyncIterable<Uint8Array> {
  const archive = pack();
  const namesByInode = new Map<string, string>();
  const add = async ({ path, name, info }: TreeEntry) => {
    const header = { name, mode: info.mode!, mtime: info.mtime ?? undefined };
    if (info.isDirectory) return archive.entry({ ...header, type: "directory" });
    if (info.isSymlink) return archive.entry({ ...header, type: "symlink", linkname: await Deno.readLink(path) });
    const inode = `${info.dev}:${info.ino}`;
    const linkname = info.nlink! > 1 ? namesByInode.get(inode) : undefined;
    if (linkname !== undefined) return archive.entry({ ...header, type: "link", linkname });
    namesByInode.set(inode, name);

    const content = archive.entry({ ...header, type: "file", size: info.size }).on("error", () => {});
    let bytesRead = 0;
    for await (const chunk of (await Deno.open(path)).readable) {
      if ((bytesRead += chunk.length) > info.size) break;
      if (!content.write(chunk)) await new Promise<void>((resolve) => content.once("drain", resolve));
      onBytes(chunk.length);
    }
    if (bytesRead !== info.size) throw new Error(`${path} changed while it was being copied`);
    content.end(undefined);
  };
  (async () => {
    for (const entry of entries) await add(entry);
    archive.finalize();
  })().catch((error) => archive.destroy(error));
  return archive as AsyncIterable<Uint8Array>;
}

/**
 * Unpacks the tree called `rootName` as `target`. The archive is hostile: nothing is written outside `target`, or
 * through a link.
 */
export async function unpackTree(
  bytes: AsyncIterable<Uint8Array>,
  rootName: string,
  target: string,
  onSkip: (name: string) => void,
): Promise<void> {
  const archive = extract();
  Readable.from(bytes).on("error", (error) => archive.destroy(error)).pipe(archive);
  const directories = new Map<string, Header>();
  const files = new Set<string>();

  const localPath = (name: string) => {
    const [root, ...rest] = name.replace(/^\.\//, "").replace(/\/$/, "").split("/");
    const path = join(target, ...rest);
    const isInside = root === rootName && !rest.includes("..")
      && (path === join(target) || directories.has(dirname(path)));
    if (!isInside) throw new CliError(`The sandbox sent "${name}", which is not part of what was asked for`);
    return path;
  };

  for await (const entry of archive) {
    const { header } = entry;
    const path = localPath(header.name);
    if (header.type === "directory") {
      await makeRoom(path, true);
      await Deno.mkdir(path, { recursive: true, mode: 0o700 });
      directories.set(path, header);
    } else if (header.type === "file") {
      await writeFile(path, header, entry as AsyncIterable<Uint8Array>);
      files.add(path);
    } else if (header.type === "symlink") {
      await makeRoom(path, false);
      await Deno.symlink(header.linkname!, path);
      files.delete(path);
    } else if (header.type === "link" && files.has(localPath(header.linkname!))) {
      await makeRoom(path, false);
      await Deno.link(localPath(header.linkname!), path);
    } else {
      onSkip(header.name);
    }
    entry.resume();
  }
  // Last and deepest first, since a directory may be read-only, and each new child changes its time.
  for (const [path, header] of [...directories].reverse()) await setAttributes(path, header);
}

/** A file that was there stays until the whole of the new one has arrived. */
async function writeFile(path: string, header: Header, content: AsyncIterable<Uint8Array>): Promise<void> {
  const partial = await Deno.makeTempFile({ dir: dirname(path), prefix: ".brood-cp-" });
  try {
    await Deno.writeFile(partial, ReadableStream.from(content));
    await setAttributes(partial, header);
    await makeRoom(path, false);
    await Deno.rename(partial, path);
  } catch (error) {
    await Deno.remove(partial);
    throw new CliError(`Cannot copy ${header.name}: ${messageOf(error)}`);
  }
}

/** Removes a file or link that is in the way. A directory is never removed, so one that was checked stays one. */
async function makeRoom(path: string, isForDirectory: boolean): Promise<void> {
  const existing = await Deno.lstat(path).catch(() => undefined);
  if (!existing) return;
  if (existing.isDirectory !== isForDirectory) {
    throw new CliError(`Cannot replace ${path}, which is ${existing.isDirectory ? "a" : "not a"} directory`);
  }
  if (!existing.isDirectory) await Deno.remove(path);
}

async function setAttributes(path: string, { mode, mtime }: Header): Promise<void> {
  await Deno.chmod(path, mode! & PERMISSION_BITS);
  if (mtime && mtime.getTime() >= 0) await Deno.utime(path, mtime, mtime);
}

/** As for `cp`: `dir/.` stands for what is in the directory. */
export function meansContents(path: string): boolean {
  return ["", ".", ".."].includes(basename(path));
}
