// The system's own LZ4 and zstd. Unlike node:zlib they decompress into a given buffer, with no set-up per block, and
// compress on the thread pool.

export type Algorithm = "lz4" | "zstd";

export interface Codec {
  /** True if `source` is one block that fills `target` exactly. Neither is ever overrun. */
  decompress(source: Uint8Array, target: Uint8Array): boolean;
  /** Runs off the event loop: leave both buffers alone until it resolves with the compressed length. */
  compress(source: Uint8Array, target: Uint8Array): Promise<number>;
}

type Bytes = Uint8Array<ArrayBuffer>;

/** Higher levels halve the speed of an upload and save a few per cent. */
const ZSTD_LEVEL = 1;

/** No block of this length grows beyond the result, under either algorithm. */
export function compressedBound(plainBytes: number): number {
  return plainBytes + (plainBytes >> 7) + 128;
}

function loadLz4(): Codec {
  const signature = { parameters: ["buffer", "buffer", "i32", "i32"], result: "i32" } as const;
  const { symbols: lz4 } = Deno.dlopen("liblz4.so.1", {
    LZ4_decompress_safe: signature,
    LZ4_compress_default: { ...signature, nonblocking: true },
  });
  return {
    decompress: (source, target) =>
      lz4.LZ4_decompress_safe(source as Bytes, target as Bytes, source.length, target.length) === target.length,
    async compress(source, target) {
      const length = await lz4.LZ4_compress_default(source as Bytes, target as Bytes, source.length, target.length);
      if (length <= 0) throw new Error("LZ4 could not compress a block");
      return length;
    },
  };
}

function loadZstd(): Codec {
  // A failure is a small negative number in a size_t.
  const { symbols: zstd } = Deno.dlopen("libzstd.so.1", {
    ZSTD_createDCtx: { parameters: [], result: "pointer" },
    ZSTD_decompressDCtx: { parameters: ["pointer", "buffer", "usize", "buffer", "usize"], result: "isize" },
    ZSTD_compress: { parameters: ["buffer", "usize", "buffer", "usize", "i32"], result: "isize", nonblocking: true },
  });
  const context = zstd.ZSTD_createDCtx();
  const sized = (bytes: Uint8Array) => [bytes as Bytes, BigInt(bytes.length)] as const;
  return {
    decompress: (source, target) =>
      Number(zstd.ZSTD_decompressDCtx(context, ...sized(target), ...sized(source))) === target.length,
    async compress(source, target) {
      const length = Number(await zstd.ZSTD_compress(...sized(target), ...sized(source), ZSTD_LEVEL));
      if (length <= 0) throw new Error(`zstd could not compress a block: error ${-length}`);
      return length;
    },
  };
}

const loaded: Partial<Record<Algorithm, Codec>> = {};

export function codecOf(algorithm: Algorithm): Codec {
  return loaded[algorithm] ??= algorithm === "lz4" ? loadLz4() : loadZstd();
}
