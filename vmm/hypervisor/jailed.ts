/** What both drivers need of a jailed process. */
import { setTimeout as sleep } from "node:timers/promises";
import { readUntrustedFile } from "../sys/files.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";

const libc = libcFunctions({ mknod: { parameters: ["buffer", "u32", "u64"], result: "i32" } });

const S_IFBLK = 0o060000;
const START_TIMEOUT_MS = 120_000;
const MAX_DEVICE_STATE_BYTES = 16 << 20;

/** Waits for a hypervisor's socket to appear, for as long as its process lives. */
export async function connectOnceListening(path: string, exited: AbortSignal): Promise<Deno.UnixConn> {
  const startedMs = performance.now();
  for (let waitedMs = 0; waitedMs < START_TIMEOUT_MS; waitedMs = performance.now() - startedMs) {
    exited.throwIfAborted();
    const connection = await Deno.connect({ transport: "unix", path }).catch(() => undefined);
    if (connection) return connection;
    await sleep(Math.max(1, waitedMs / 10));
  }
  throw new Error(`The hypervisor did not start within ${START_TIMEOUT_MS / 1000} s`);
}

/** If `source` is a block device, makes a node for it at `target` that `uid` can open, and gives true. */
export function copyIfBlockDevice(source: string, target: string, uid: number): boolean {
  const stat = source.startsWith("/dev/") ? Deno.statSync(source) : undefined;
  if (!stat?.isBlockDevice) return false;
  checked(`make ${target}`, libc().mknod(cString(target), S_IFBLK | 0o600, BigInt(stat.rdev!)));
  Deno.chownSync(target, uid, uid);
  return true;
}

export function readDeviceState(path: string): Promise<Uint8Array> {
  return readUntrustedFile(path, MAX_DEVICE_STATE_BYTES);
}
