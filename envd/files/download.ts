import { getMimeType } from "hono/utils/mime";
import { posix } from "node:path";
import { readAll } from "../http/byte-reader.ts";
import { gzip } from "../http/gzip.ts";
import { type ByteRange, parseRange } from "../http/range.ts";
import type { HttpRequest } from "../http/request.ts";
import type { HttpResponse } from "../http/response.ts";
import { libc, O_NONBLOCK, O_RDONLY } from "../sys/libc.ts";
import type { Socket } from "../sys/socket.ts";
import { contentsOf, READ_STEP_BYTES, statRegularFile } from "./contents.ts";
import { filesystemOf } from "./filesystem-info.ts";
import { openDescriptor, openForReading } from "./fs.ts";

/** For files in /proc, which claim to be empty. */
const MAX_UNSIZED_BYTES = 16 * 1024 * 1024;

/** `GET /files`. */
export async function download(request: HttpRequest, response: HttpResponse, path: string): Promise<void> {
  const { size, mtime } = await statRegularFile(path);
  const modified = (mtime ?? new Date(0)).toUTCString();
  const type = getMimeType(path) ?? "application/octet-stream";
  Object.assign(response.headers, {
    "Accept-Ranges": "bytes",
    "Content-Disposition": `inline; filename*=utf-8''${encodeFilename(posix.basename(path))}`,
    "Last-Modified": modified,
    // A date in whole seconds must not let a browser guess that its copy is fresh.
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
  });

  const { headers } = request;
  const since = headers.get("if-modified-since");
  if (since && Date.parse(since) >= Date.parse(modified)) return await response.sendHead(304);
  const range = (headers.get("if-range") ?? modified) === modified ? parseRange(headers.get("range"), size) : undefined;
  if (range === "unsatisfiable") {
    return await response.sendHead(416, { "Content-Range": `bytes */${size}`, "Content-Length": 0 });
  }

  using file = await openForReading(path);
  // Most clients list gzip among others by default, and it costs the guest more time than it saves.
  if (!range && size > 0 && headers.get("accept-encoding") === "gzip") {
    response.startChunks(200, { "Content-Type": type, "Content-Encoding": "gzip" });
    const compressed = gzip(contentsOf(file));
    for (let bytes; (bytes = await compressed());) if (bytes.length > 0) await response.sendChunk(bytes);
    return await response.endChunks();
  }
  // Reading a small file first also gets the length right in /proc and /sys.
  if (!range && size <= READ_STEP_BYTES) {
    return await response.send(200, type, await readAll(contentsOf(file, size || Infinity), MAX_UNSIZED_BYTES));
  }
  const { start, length } = range ?? { start: 0, length: size };
  if (range) response.headers["Content-Range"] = `bytes ${start}-${start + length - 1}/${size}`;
  await response.sendHead(range ? 206 : 200, { "Content-Type": type, "Content-Length": length });
  if (request.method === "HEAD") return;
  // `sendfile` runs on the main thread, which must not wait for a remote server.
  if (filesystemOf(path).isNetwork) await copyRange(file, { start, length }, response.socket);
  else await sendRange(path, { start, length }, response.socket);
}

async function sendRange(path: string, { start, length }: ByteRange, socket: Socket): Promise<void> {
  const fd = openDescriptor(path, O_RDONLY | O_NONBLOCK);
  await socket.sendFile(fd, start, length).finally(() => libc().close(fd));
}

async function copyRange(file: Deno.FsFile, { start, length }: ByteRange, socket: Socket): Promise<void> {
  file.seekSync(start, Deno.SeekMode.Start);
  const source = contentsOf(file, length);
  for (let bytes; (bytes = await source()); length -= bytes.length) await socket.write(bytes);
  if (length > 0) throw new Error("the file shrank while it was being sent");
}

/** RFC 8187 allows fewer characters than a URL does. */
function encodeFilename(name: string): string {
  return encodeURIComponent(name).replace(/['()*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}
