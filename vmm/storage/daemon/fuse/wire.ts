// The FUSE wire format, as in linux/fuse.h. Offsets are in bytes from the start of a message.

export const OPCODE = {
  LOOKUP: 1,
  FORGET: 2,
  GETATTR: 3,
  SETATTR: 4,
  OPEN: 14,
  READ: 15,
  WRITE: 16,
  STATFS: 17,
  RELEASE: 18,
  GETXATTR: 22,
  REMOVEXATTR: 24,
  INIT: 26,
  OPENDIR: 27,
  INTERRUPT: 36,
  BATCH_FORGET: 42,
  FALLOCATE: 43,
} as const;

export const ROOT_NODE = 1;
export const OPEN_FLAG = { DIRECT_IO: 1, KEEP_CACHE: 2 };
export const REPLY_HEADER_BYTES = 16;

const BODY = 40;
const WRITE_DATA = BODY + 40;
const FOR_EVER_SECONDS = 2 ** 31;
const INIT_FLAG = { ASYNC_READ: 1, BIG_WRITES: 1 << 5, PARALLEL_DIROPS: 1 << 18, MAX_PAGES: 1 << 22 };
const PAGE_BYTES = 4096;

/** A view of one request. Each field means something only for the opcodes that have it. */
export class FuseRequest {
  readonly #view: DataView;

  constructor(readonly bytes: Uint8Array<ArrayBuffer>) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get lengthBytes(): number {
    return this.#view.getUint32(0, true);
  }
  get opcode(): number {
    return this.#view.getUint32(4, true);
  }
  /** Pairs the request with its reply. */
  get unique(): bigint {
    return this.#view.getBigUint64(8, true);
  }
  get node(): number {
    return this.#u64(16);
  }
  get name(): string {
    return this.#text(BODY);
  }
  /** The attribute whose size is asked for, if it is the size and not the value. */
  get measuredAttribute(): string | undefined {
    return this.#view.getUint32(BODY, true) === 0 ? this.#text(BODY + 8) : undefined;
  }
  get offset(): number {
    return this.#u64(BODY + 8);
  }
  get readBytes(): number {
    return this.#view.getUint32(BODY + 16, true);
  }
  get writeData(): Uint8Array {
    return this.bytes.subarray(WRITE_DATA, this.lengthBytes);
  }
  get fallocate(): { length: number; mode: number } {
    return { length: this.#u64(BODY + 16), mode: this.#view.getUint32(BODY + 24, true) };
  }

  /** Zero means that there is no request here. */
  clear(): void {
    this.#view.setUint32(0, 0, true);
  }

  #text(at: number): string {
    return new TextDecoder().decode(this.bytes.subarray(at, this.lengthBytes - 1));
  }

  #u64(at: number): number {
    return this.#view.getUint32(at, true) + this.#view.getUint32(at + 4, true) * 2 ** 32;
  }
}

export interface Attributes {
  node: number;
  sizeBytes: number;
  mode: number;
}

export function encodeInit(maxRequestBytes: number, readaheadBytes: number): Uint8Array {
  return encode(64, (view) => {
    view.setUint32(0, 7, true);
    view.setUint32(4, 31, true);
    view.setUint32(8, readaheadBytes, true);
    view.setUint32(12, Object.values(INIT_FLAG).reduce((all, flag) => all | flag), true);
    // The most background requests there can be, so that reads which wait for a registry crowd out no others.
    view.setUint16(16, 0xffff, true);
    view.setUint16(18, 0xffff, true);
    view.setUint32(20, maxRequestBytes, true);
    view.setUint16(28, maxRequestBytes / PAGE_BYTES, true);
  });
}

/** The name is not cached: looking up a released file is what makes the kernel drop it, with its pages. */
export function encodeEntry(attributes: Attributes): Uint8Array {
  return encode(128, (view) => {
    view.setBigUint64(0, BigInt(attributes.node), true);
    view.setUint32(24, FOR_EVER_SECONDS, true);
    setAttributes(view, 40, attributes);
  });
}

export function encodeAttributes(attributes: Attributes): Uint8Array {
  return encode(104, (view) => {
    view.setUint32(0, FOR_EVER_SECONDS, true);
    setAttributes(view, 16, attributes);
  });
}

export function encodeOpen(flags: number): Uint8Array {
  return encode(16, (view) => view.setUint32(8, flags, true));
}

/** Of a write, or of an attribute. */
export function encodeSize(bytes: number): Uint8Array {
  return encode(8, (view) => view.setUint32(0, bytes, true));
}

export function encodeStatfs(): Uint8Array {
  return encode(80, (view) => [PAGE_BYTES, 255, PAGE_BYTES].forEach((n, at) => view.setUint32(40 + 4 * at, n, true)));
}

function setAttributes(view: DataView, at: number, { node, sizeBytes, mode }: Attributes): void {
  view.setBigUint64(at, BigInt(node), true);
  view.setBigUint64(at + 8, BigInt(sizeBytes), true);
  view.setUint32(at + 60, mode, true);
  view.setUint32(at + 64, 1, true);
  view.setUint32(at + 80, PAGE_BYTES, true);
}

function encode(sizeBytes: number, fill: (view: DataView) => void): Uint8Array {
  const bytes = new Uint8Array(sizeBytes);
  fill(new DataView(bytes.buffer));
  return bytes;
}
