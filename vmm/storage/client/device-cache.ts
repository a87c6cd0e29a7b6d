// The page cache of a block device. These run in the server: the daemon must never wait for its own devices.
import { explainFullDisk } from "../../layers/disk-space.ts";
import { PositionalFile } from "../../layers/positional-file.ts";
import { syncPath } from "../../sys/files.ts";
import { libcFunctions } from "../../sys/libc.ts";

const libc = libcFunctions({ ioctl: { parameters: ["i32", "u64", "pointer"], result: "i32", nonblocking: true } });

const BLKFLSBUF = 0x1261n;

/** Hands the daemon what a hypervisor has written without O_DIRECT. */
export async function flushDevice(path: string): Promise<void> {
  await syncPath(path).catch((error) => Promise.reject(explainFullDisk(error)));
}

/** Forgets the zeros that udev may have read while the device was a spare. */
export async function dropDeviceCache(path: string): Promise<void> {
  using device = new PositionalFile(path);
  if (await libc().ioctl(device.fd, BLKFLSBUF, null) < 0) throw new Error(`Cannot drop the page cache of ${path}`);
}
