/** Tells the host which blocks of a disk are free, since Firecracker gives the guest no way to discard them. */
import { Refusal } from "./errors.ts";
import { filesystemOf } from "./files/filesystem-info.ts";
import { offload } from "./sys/event-loop.ts";
import { openFile } from "./sys/kernel-file.ts";
import { libc, O_RDONLY } from "./sys/libc.ts";
import { type FreeRanges, MAX_FREE_RANGES } from "./wire.ts";

const FS_IOC_GETFSMAP = 0xc0c0583b;
/** A `struct fsmap` in 64-bit words. The request is a head and two keys, each of that size, and then room for more. */
const RECORD = { words: 8, deviceAndFlags: 0, offset: 1, owner: 2, length: 4 };
const [LOW_KEY, HIGH_KEY, FIRST_RECORD] = [RECORD.words, 2 * RECORD.words, 3 * RECORD.words];
/** With the flag FMR_OF_SPECIAL_OWNER, the owner is a kind of space and not an inode. */
const [SPECIAL_OWNER, FREE_SPACE] = [0x10n, 1n];
const LARGEST = 2n ** 64n - 1n;
const BLOCK_BYTES = 4096;

export async function usedBytesOf(device: string): Promise<number> {
  const { totalBytes, freeBytes } = filesystemOf((await findMount(device)).path);
  return totalBytes - freeBytes;
}

export async function freeRangesOf(device: string, fromBytes: number): Promise<FreeRanges> {
  const { path, deviceNumber } = await findMount(device);
  const fd = openFile(path, O_RDONLY);
  using _closing = { [Symbol.dispose]: () => libc().close(fd) };
  // A deleted file's blocks are free only once the journal has the deletion.
  if (fromBytes === 0) await offload(() => libc().syncfsAsync(fd));

  const map = new BigUint64Array(FIRST_RECORD + MAX_FREE_RANGES * RECORD.words);
  const counts = new Uint32Array(map.buffer, 8, 2).fill(MAX_FREE_RANGES, 0, 1);
  map.set([deviceNumber, BigInt(fromBytes)], LOW_KEY);
  map.set([0xffffffffn << 32n | deviceNumber, LARGEST, LARGEST, LARGEST], HIGH_KEY);
  if (await offload(() => libc().ioctlAsync(fd, FS_IOC_GETFSMAP, map)) !== 0) throw new Error(`cannot map ${device}`);

  const ranges: FreeRanges["ranges"] = [];
  let end = fromBytes;
  for (let at = FIRST_RECORD; at < FIRST_RECORD + counts[1] * RECORD.words; at += RECORD.words) {
    const start = Math.max(end, Number(map[at + RECORD.offset]));
    end = Math.max(end, Number(map[at + RECORD.offset] + map[at + RECORD.length]));
    const deviceAndFlags = map[at + RECORD.deviceAndFlags];
    const isFree = (deviceAndFlags >> 32n & SPECIAL_OWNER) !== 0n && map[at + RECORD.owner] === FREE_SPACE;
    if (!isFree || (deviceAndFlags & 0xffffffffn) !== deviceNumber) continue;
    const [offset, last] = [Math.ceil(start / BLOCK_BYTES) * BLOCK_BYTES, end - end % BLOCK_BYTES];
    if (offset < last) ranges.push([offset, last - offset]);
  }
  return { ranges, nextBytes: counts[1] === MAX_FREE_RANGES ? end : undefined };
}

/** A directory of the device's filesystem. Another filesystem's free space would cost the device its data. */
async function findMount(device: string): Promise<{ path: string; deviceNumber: bigint }> {
  const { rdev } = Deno.statSync(device);
  for (const line of Deno.readTextFileSync("/proc/self/mounts").split("\n")) {
    const [source, escapedPath, type] = line.split(" ");
    if (source !== device || type !== "ext4") continue;
    const path = escapedPath.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8)));
    // Something else may be mounted on top, and may hang.
    const info = await offload(() => Deno.stat(path)).catch(() => undefined);
    if (info?.isDirectory && info.dev === rdev) return { path, deviceNumber: BigInt(info.dev) };
  }
  throw new Refusal("not_found", `${device} is not mounted as ext4`);
}
