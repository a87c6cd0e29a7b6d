/** Copies to and from a shared volume, through its content API. */
import { basename, join, posix, resolve } from "node:path";
import pMap from "p-map";
import { type Schemas, unwrap } from "../openapi/client.ts";
import { CliError } from "./errors.ts";
import { meansContents, walkTree } from "./guest/archive.ts";
import { note, printable } from "./output.ts";
import { showProgress } from "./progress.ts";
import type { Session } from "./session.ts";

const CONCURRENCY = { concurrency: 8 };
/** Without setuid and setgid: whoever runs the command would own the file that had them. */
const PERMISSION_BITS = 0o777;

type Entry = Schemas["VolumeEntry"];

export interface VolumeFiles {
  /** Gives a successful answer. */
  call(
    method: string,
    route: "path" | "dir" | "file",
    query: Record<string, string>,
    body?: BodyInit,
  ): Promise<Response>;
  stat(path: string): Promise<Entry | undefined>;
  list(path: string): Promise<Entry[]>;
  remove(path: string): Promise<unknown>;
}

export async function openVolume({ api, connection }: Session, name: string): Promise<VolumeFiles> {
  const { volumeID, token, mode } = await unwrap(
    api.GET("/volumes/{volumeID}", { params: { path: { volumeID: name } } }),
  );
  if (mode !== "shared") throw new CliError(`${name} is a drive`, "Mount it in a sandbox, and use `brood cp`.");
  const send: VolumeFiles["call"] = (method, route, query, body) =>
    fetch(`${connection.apiUrl}/volumecontent/${volumeID}/${route}?${new URLSearchParams(query)}`, {
      ...{ method, body, redirect: "error" },
      headers: { Authorization: `Bearer ${token}` },
    });
  const checked = async (response: Response): Promise<Response> => {
    if (response.ok) return response;
    throw new CliError((await response.json().catch(() => ({}))).message ?? `The server answered ${response.status}`);
  };
  const call: VolumeFiles["call"] = (...args) => send(...args).then(checked);
  return {
    call,
    async stat(path) {
      const response = await send("GET", "path", { path });
      return response.status === 404 ? void await response.body?.cancel() : (await checked(response)).json();
    },
    list: async (path) => (await call("GET", "dir", { path })).json(),
    remove: (path) => call("DELETE", "path", { path }),
  };
}

/** What is copied belongs to nobody in particular, so each user of a sandbox gets the owner's rights. */
export async function upload(files: VolumeFiles, source: string, destination: string): Promise<void> {
  if (!await Deno.lstat(source).catch(() => undefined)) throw new CliError(`There is no ${source} on this machine`);
  const isInto = (await files.stat(destination))?.type === "directory";
  const target = isInto && !meansContents(source) ? posix.join(destination, basename(resolve(source))) : destination;
  const entries = await Array.fromAsync(walkTree(source, target, skipped));
  const total = entries.reduce((sum, { info }) => sum + (info.isFile ? info.size : 0), 0);
  using progress = showProgress("Copying", { unit: "bytes", total });
  let sentBytes = 0;
  await pMap(entries, async ({ path, name, info }) => {
    if (info.isSymlink) return skipped(path);
    const query = { path: name, force: "true", mode: String((info.mode! >> 6 & 0o7) * 0o111) };
    const body = info.isFile
      ? counted((await Deno.open(path)).readable, (count) => progress.update(sentBytes += count))
      : undefined;
    await (await files.call(body ? "PUT" : "POST", body ? "file" : "dir", query, body)).body?.cancel();
  }, CONCURRENCY);
}

export async function download(files: VolumeFiles, source: string, destination: string): Promise<void> {
  const root = await files.stat(source);
  if (!root) throw new CliError(`There is no ${source} in the volume`);
  const isInto = (await Deno.stat(destination).catch(() => undefined))?.isDirectory;
  const found: { entry: Entry; local: string }[] = [];
  async function walk(entry: Entry, local: string): Promise<void> {
    if (entry.type === "file") return void found.push({ entry, local });
    // A link that a guest made could lead later files out of the destination.
    if (entry.type !== "directory") return skipped(entry.path);
    await Deno.mkdir(local, { recursive: true });
    for (const child of await files.list(entry.path)) await walk(child, join(local, basename(child.name)));
  }
  await walk(root, isInto && !meansContents(source) ? join(destination, basename(source)) : destination);

  using progress = showProgress("Copying", {
    unit: "bytes",
    total: found.reduce((sum, { entry }) => sum + entry.size, 0),
  });
  let receivedBytes = 0;
  await pMap(found, async ({ entry: { path, mode }, local }) => {
    const { body } = await files.call("GET", "file", { path });
    const content = counted(body!, (count) => progress.update(receivedBytes += count));
    await Deno.writeFile(local, content, { mode: mode & PERMISSION_BITS & ~Deno.umask() });
  }, CONCURRENCY);
}

function counted(stream: ReadableStream<Uint8Array>, onBytes: (count: number) => void): ReadableStream<Uint8Array> {
  return stream.pipeThrough(
    new TransformStream({
      transform(chunk, controller) {
        onBytes(chunk.length);
        controller.enqueue(chunk);
      },
    }),
  );
}

function skipped(path: string): void {
  note(`Skipped ${printable(path)}, which is neither a file nor a directory`);
}
