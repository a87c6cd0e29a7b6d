import type { IncomingMessage, OutgoingMessage } from "node:http";
import { free } from "./bytes.ts";

/**
 * Like `pipe`, but frees each chunk once it is written. It reads on while the sink holds less than `aheadBytes()`.
 * Returns a function that stops it.
 */
export function pump(source: IncomingMessage, sink: OutgoingMessage, aheadBytes: () => number = () => 0): () => void {
  const { socket } = source;
  const pass = (chunk: Buffer) =>
    sink.write(chunk, (error) => error || free(chunk)) || sink.writableLength < aheadBytes() || source.pause();
  const end = () => {
    stop();
    sink.end();
  };
  const stop = () => {
    source.off("data", pass).off("end", end);
    socket.off("data", free);
  };
  sink.on("drain", () => source.resume());
  source.on("data", pass).on("end", end);
  // The parser, which listens before us, has copied what it needs. That of a plain request reads by itself.
  if (source.statusCode || "encrypted" in socket) socket.on("data", free);
  return stop;
}
