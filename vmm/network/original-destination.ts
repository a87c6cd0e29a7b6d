import type { Socket } from "node:net";
import { checked, libcFunctions } from "../sys/libc.ts";

const libc = libcFunctions({
  getsockopt: { parameters: ["i32", "i32", "i32", "buffer", "buffer"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
});

const SOL_IP = 0;
const SO_ORIGINAL_DST = 80;

/** What a client dialled, before a rule diverted its connection. */
export function originalDestinationOf(socket: Socket): { address: string; port: number } {
  // Deno, whose version we pin, has no public way to a socket's descriptor. This one gives a duplicate.
  const fd = (socket as unknown as { _handle: { fdForIpc(): number } })._handle.fdForIpc();
  try {
    const sockaddrIn = Buffer.alloc(16);
    const length = Uint32Array.of(sockaddrIn.length);
    checked("read a connection's destination", libc().getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, sockaddrIn, length));
    return { address: sockaddrIn.subarray(4, 8).join("."), port: sockaddrIn.readUInt16BE(2) };
  } finally {
    libc().close(fd);
  }
}
