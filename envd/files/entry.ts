import { posix } from "node:path";
import type { EntryInfoJson, FileTypeJson } from "../../openapi/generated/filesystem_pb.ts";
import type { OwnerNames } from "../users.ts";
import { linkTarget, lstat, stat } from "./fs.ts";
import { readMetadata } from "./metadata.ts";

/** Describes the file at an absolute path. For a link, the type and the mode are its target's. */
export async function describeEntry(path: string, names: OwnerNames): Promise<EntryInfoJson> {
  const own = await lstat(path);
  const target = own.isSymlink ? await stat(path).catch(() => undefined) : own;
  return {
    name: posix.basename(path) || "/",
    type: typeOf(target),
    path,
    size: String(own.size),
    mode: (target?.mode ?? 0) & 0o777,
    permissions: permissionsOf(own),
    owner: names.user(own.uid!),
    group: names.group(own.gid!),
    modifiedTime: own.mtime?.toISOString(),
    symlinkTarget: own.isSymlink ? await linkTarget(path) : undefined,
    isSymlink: own.isSymlink || undefined,
    metadata: readMetadata(path),
  };
}

/** The SDKs drop an entry of any other type from a listing, so a broken link, a pipe or a device counts as a file. */
function typeOf(info: Deno.FileInfo | undefined): FileTypeJson {
  return info?.isDirectory ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
}

/** In Go's notation, as E2B's clients know it: letters for the kind and the special bits, then the nine of `ls`. */
function permissionsOf(info: Deno.FileInfo): string {
  const mode = info.mode!;
  const marks = {
    d: info.isDirectory,
    L: info.isSymlink,
    D: info.isBlockDevice || info.isCharDevice,
    p: info.isFifo,
    S: info.isSocket,
    u: mode & 0o4000,
    g: mode & 0o2000,
    c: info.isCharDevice,
    t: mode & 0o1000,
  };
  const prefix = Object.entries(marks).map(([letter, isSet]) => isSet ? letter : "").join("") || "-";
  return prefix + [..."rwxrwxrwx"].map((letter, i) => mode & (0o400 >> i) ? letter : "-").join("");
}
