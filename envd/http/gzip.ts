import { Refusal } from "../errors.ts";
import { countBuffer } from "../sys/garbage.ts";
import { ByteReader, type ByteSource } from "./byte-reader.ts";

/** Deflate expands at most about a thousandfold, so no step yields more than a few MiB. */
const INFLATE_STEP_BYTES = 4096;

export function gzip(source: ByteSource): ByteSource {
  return through(new CompressionStream("gzip"), source);
}

export function gunzip(source: ByteSource): ByteSource {
  const reader = new ByteReader(source);
  const inSteps: ByteSource = async () => await reader.isAtEnd() ? undefined : reader.next(INFLATE_STEP_BYTES)();
  const inflated = through(new DecompressionStream("gzip"), inSteps);
  return () =>
    inflated().catch((error) => {
      throw error instanceof TypeError ? new Refusal("invalid_argument", `malformed gzip: ${error.message}`) : error;
    });
}

function through(transform: CompressionStream, source: ByteSource): ByteSource {
  const input = new ReadableStream<BufferSource>(
    {
      async pull(controller): Promise<void> {
        const bytes = await source();
        if (bytes) controller.enqueue(bytes.slice());
        else controller.close();
      },
    },
    { highWaterMark: 0 },
  );
  const output = input.pipeThrough(transform).getReader();
  return async () => {
    const { value } = await output.read();
    countBuffer(value?.length ?? 0);
    return value;
  };
}
