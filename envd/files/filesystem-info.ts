import { checked, libc } from "../sys/libc.ts";
import { cPath } from "./names.ts";

/** The magic numbers of NFS, SMB, CIFS, SMB2, 9P and FUSE. */
const NETWORK_TYPES = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x01021997, 0x65735546];

export interface FilesystemInfo {
  isNetwork: boolean;
  totalBytes: number;
  freeBytes: number;
}

export function filesystemOf(path: string): FilesystemInfo {
  // A `struct statfs`.
  const words = new BigUint64Array(15);
  checked(`inspect the filesystem of '${path}'`, libc().statfs(cPath(path), words));
  const [type, blockBytes, blocks, freeBlocks] = Array.from(words, Number);
  return {
    isNetwork: NETWORK_TYPES.includes(type),
    totalBytes: blocks * blockBytes,
    freeBytes: freeBlocks * blockBytes,
  };
}
