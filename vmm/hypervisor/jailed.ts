/** What both drivers need of a jailed process. */
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { VmmError } from "../sys/errors.ts";
import { readUntrustedFile } from "../sys/files.ts";
import { watchOnce } from "../sys/kernel-events.ts";
import { checked, cString, libcFunctions } from "../sys/libc.ts";

const libc = libcFunctions({ mknod: { parameters: ["buffer", "u32", "u64"], result: "i32" } });

const S_IFBLK = 0o060000;
const START_TIMEOUT_MS = 120_000;
const MAX_DEVICE_STATE_BYTES = 16 << 20;

/** Waits for a hypervisor's socket to appear, for as long as its process lives. */
export async function connectOnceListening(path: string, exited: AbortSignal): Promise<Deno.UnixConn> {
  let isLate = false;
  let watch: Disposable | undefined;
  const wake = (): void => watch?.[Symbol.dispose]();
  const timer = setTimeout(() => (isLate = true, wake()), START_TIMEOUT_MS);
  exited.addEventListener("abort", wake);
  try {
    while (!isLate) {
      exited.throwIfAborted();
      using creation = watch = watchOnce(dirname(path), "create");
      if (!existsSync(path)) {
        await creation.changed;
        continue;
      }
      const connection = await Deno.connect({ transport: "unix", path }).catch(() => undefined);
      if (connection) return connection;
      // The process is between `bind` and `listen`.
      await sleep(2);
    }
  } finally {
    clearTimeout(timer);
    exited.removeEventListener("abort", wake);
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

/** A hypervisor says in words that the host is out of memory. That is no fault of the snapshot, and it may pass. */
export function explainShortage(complaint: string, cause: unknown): VmmError | undefined {
  if (!/Cannot allocate memory|Out of memory|os error 12\b/i.test(complaint)) return undefined;
  return new VmmError("busy", "This host has no memory left for the sandbox just now", { cause });
}
