import { posix } from "node:path";
import { Refusal } from "../errors.ts";
import { ByteReader, type ByteSource } from "../http/byte-reader.ts";
import { gunzip } from "../http/gzip.ts";
import { readParts } from "../http/multipart.ts";
import { type HttpRequest, mediaType } from "../http/request.ts";
import type { Caller } from "../identity.ts";
import { copyInto, openForWriting } from "./contents.ts";
import { type Metadata, metadataFromHeaders, replaceMetadata } from "./metadata.ts";

export interface WrittenFile {
  name: string;
  path: string;
  type: "file";
  metadata?: Metadata;
}

export function writtenFile(path: string, metadata?: Metadata): WrittenFile {
  return { name: posix.basename(path), path, type: "file", metadata };
}

/** `POST /files`: one file as the body, or any number as the parts of a form. */
export async function upload(request: HttpRequest, queryPath: string | null, caller: Caller): Promise<WrittenFile[]> {
  const metadata = metadataFromHeaders(request.headers);
  const written = new Map<string, WrittenFile>();

  async function store(name: string | null | undefined, content: ByteSource): Promise<void> {
    if (!name) throw new Refusal("invalid_argument", "name the file in the path parameter, or in its part's filename");
    const path = caller.resolve(name);
    if (written.has(path)) throw new Refusal("invalid_argument", `the request writes '${path}' twice`);
    // A body that is bad from its first byte must not cost the file its old contents.
    const reader = new ByteReader(content);
    await reader.isAtEnd();
    using file = await openForWriting(path, caller.user);
    await copyInto(file, path, reader.rest());
    await replaceMetadata(path, metadata);
    written.set(path, writtenFile(path, metadata));
  }

  const body = decodedBody(request);
  const type = mediaType(request);
  if (type === "application/octet-stream") {
    await store(queryPath, body);
  } else if (type === "multipart/form-data") {
    for await (const part of readParts(body, request.headers.get("content-type")!)) {
      if (part.name === "file") await store(queryPath || part.filename, part.content);
    }
  } else {
    throw new Refusal("invalid_argument", "the content type must be multipart/form-data or application/octet-stream");
  }
  return [...written.values()];
}

function decodedBody({ headers, body }: HttpRequest): ByteSource {
  const encoding = headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding === "identity") return body;
  if (encoding === "gzip") return gunzip(body);
  throw new Refusal("invalid_argument", `unsupported Content-Encoding '${encoding}'`);
}
