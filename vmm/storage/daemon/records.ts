import type { Stack } from "../../layers/layer-id.ts";
import { VmmError } from "../../sys/errors.ts";
import { finishedFilesIn, remove, replaceFile } from "../../sys/files-sync.ts";

/** Covers the records, the block tables, the spills and the request journal, which an upgraded daemon takes over. */
const STATE_VERSION = 1;
const MAX_OWNER_BYTES = 160;

export interface ImageRecord {
  /** In the FUSE mount. */
  name: string;
  stack: Stack;
  sizeBytes: number;
}

export interface DiskRecord extends ImageRecord {
  /** Set if the disk is a ublk device, and then not in the FUSE mount. */
  ublkId?: number;
  /** Tells a repeated `openDisk` from a conflicting one. */
  openedWith: Stack;
  /** Names the writable layer's data file and block table, which exist once the disk is written. */
  writable: string;
  /**
   * The writable layer that is to become the top of `stack`. A seal saves this record and then renames that layer's
   * data file: if the file is still there, the seal never happened.
   */
  sealedFrom?: string;
  /** The guest believes in writes that we could not store, so the disk must never be sealed. */
  hasLostWrites?: boolean;
}

export interface OwnerRecord {
  owner: string;
  disk?: DiskRecord;
  images: ImageRecord[];
}

/** What each owner has open, kept for the daemon that follows this one. */
export class Records {
  constructor(private readonly dir: string) {}

  save(record: OwnerRecord): void {
    replaceFile(this.#pathOf(record.owner), JSON.stringify({ ...record, version: STATE_VERSION }));
  }

  delete(owner: string): void {
    remove(this.#pathOf(owner));
  }

  loadAll(): OwnerRecord[] {
    return finishedFilesIn(this.dir).map((name) => {
      const record: OwnerRecord & { version: number } = JSON.parse(Deno.readTextFileSync(`${this.dir}/${name}`));
      if (record.version <= STATE_VERSION) return record;
      throw new Error(`The running sandboxes' storage has version ${record.version}: run the newer Brood that made it`);
    });
  }

  #pathOf(owner: string): string {
    const bytes = new TextEncoder().encode(owner);
    if (bytes.length === 0 || bytes.length > MAX_OWNER_BYTES) {
      throw new VmmError("invalid", `The name of a storage owner must have 1 to ${MAX_OWNER_BYTES} bytes`);
    }
    return `${this.dir}/${bytes.toBase64({ alphabet: "base64url" })}`;
  }
}
