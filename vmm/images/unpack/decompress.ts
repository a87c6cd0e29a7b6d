import { Buffer } from "node:buffer";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import type { Chunks } from "../../sys/bytes.ts";
import { messageOf, VmmError } from "../../sys/errors.ts";

const CHUNK_BYTES = 2 ** 20;

// node:zlib stops after a stream's first zstd frame, and `zstd:chunked` layers have a frame for each file.
const ZSTD_FUNCTIONS = {
  ZSTD_createDStream: { parameters: [], result: "pointer" },
  ZSTD_decompressStream: { parameters: ["pointer", "buffer", "buffer"], result: "isize" },
  ZSTD_getErrorName: { parameters: ["isize"], result: "pointer" },
} as const;

export type Libzstd = Deno.DynamicLibrary<typeof ZSTD_FUNCTIONS>["symbols"];

export function loadLibzstd(): Libzstd {
  return Deno.dlopen("libzstd.so.1", ZSTD_FUNCTIONS).symbols;
}

/** The content of a gzip, zstd or plain file. Its first bytes tell which, since media types are often wrong. */
export async function* decompressed(file: Deno.FsFile, libzstd: Libzstd): AsyncGenerator<Uint8Array> {
  const magic = Buffer.alloc(4);
  file.readSync(magic);
  file.seekSync(0, Deno.SeekMode.Start);
  const isZstd = magic.readUint32LE() === 0xfd2fb528 || magic.readUint32LE() >>> 4 === 0x184d2a5;
  const isGzip = magic.readUint16BE() === 0x1f8b;
  try {
    if (isZstd) yield* unzstd(chunksOf(file), libzstd);
    else if (isGzip) yield* pipeline(chunksOf(file), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
    else yield* chunksOf(file);
  } catch (error) {
    throw new VmmError("invalid", `Cannot decompress the layer: ${messageOf(error)}`);
  }
}

async function* chunksOf(file: Deno.FsFile): AsyncGenerator<Uint8Array> {
  while (true) {
    const chunk = new Uint8Array(CHUNK_BYTES);
    const length = await file.read(chunk);
    if (!length) return;
    yield chunk.subarray(0, length);
  }
}

async function* unzstd(chunks: Chunks, lib: Libzstd): AsyncGenerator<Uint8Array> {
  /** `ZSTD_inBuffer` and `ZSTD_outBuffer`: pointer, size, position. The caller keeps `bytes` alive. */
  const cursorOver = (bytes: Uint8Array) =>
    BigUint64Array.of(Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes as BufferSource)), BigInt(bytes.length), 0n);
  const stream = lib.ZSTD_createDStream();
  const compressed = new Uint8Array(CHUNK_BYTES);
  const plain = new Uint8Array(CHUNK_BYTES);
  let bytesAwaited = 0n;
  for await (const chunk of chunks) {
    compressed.set(chunk);
    const input = cursorOver(compressed.subarray(0, chunk.length));
    // The library holds back a frame's last byte until all of its output is taken.
    while (input[2] < input[1]) {
      const output = cursorOver(plain);
      bytesAwaited = lib.ZSTD_decompressStream(stream, output, input);
      if (bytesAwaited < 0) throw new Error(Deno.UnsafePointerView.getCString(lib.ZSTD_getErrorName(bytesAwaited)!));
      yield plain.slice(0, Number(output[2]));
    }
  }
  if (bytesAwaited > 0) throw new Error("unexpected end of file");
}
