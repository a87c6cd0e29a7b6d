import type { Pending } from "../../../layers/pending.ts";
import { messageOf } from "../../../sys/errors.ts";
import { checked, errno, libcFunctions, SystemError } from "../../../sys/libc.ts";
import { type BlockDevice, ERRNO, MAX_REQUEST_BYTES, reportFailure } from "../io/block-device.ts";
import { BufferPool } from "../io/buffer-pool.ts";
import type { RequestSource } from "../io/request-loop.ts";
import type { FuseFile, FuseFiles } from "./files.ts";
import type { RequestJournal } from "./journal.ts";
import * as wire from "./wire.ts";
import { type FuseRequest, OPCODE, REPLY_HEADER_BYTES } from "./wire.ts";

const libc = libcFunctions({
  read: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  write: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
});

const [F_SETFL, O_NONBLOCK] = [4, 0o4000];
const [PUNCH_HOLE, ZERO_RANGE, KEEP_SIZE] = [2, 16, 1];
const ROOT = { node: wire.ROOT_NODE, sizeBytes: 0, mode: 0o40111 };
/** Read around each page fault. More fills the cache with pages that no guest wants; less costs round trips. */
const READAHEAD_BYTES = 64 * 1024;
const NO_BODY = new Uint8Array();

export interface FuseEvents {
  warn(message: string): void;
  /** Someone unmounted or aborted the connection. */
  disconnected(): never;
}

/** Answers the kernel's requests on /dev/fuse. It keeps no state per open file, so that any daemon can carry on. */
export class FuseServer implements RequestSource {
  readonly #buffers = new BufferPool();
  readonly #header = new DataView(new ArrayBuffer(REPLY_HEADER_BYTES));
  readonly #headerBytes = new Uint8Array(this.#header.buffer);

  constructor(
    readonly fd: number,
    private readonly files: FuseFiles,
    private readonly journal: RequestJournal,
    private readonly events: FuseEvents,
  ) {
    checked("configure /dev/fuse", libc().fcntl(fd, F_SETFL, O_NONBLOCK));
  }

  get waitingCount(): number {
    return this.journal.parkedCount;
  }

  /** Repeating one is harmless: its sender has not been told that it is done, or was told last of all. */
  replayUnanswered(): void {
    for (const request of this.journal.unanswered()) {
      if (!this.#answer(request)) this.journal.unpark(request.unique);
    }
  }

  serve(): boolean {
    const { inbox } = this.journal;
    if (libc().read(this.fd, inbox.bytes, inbox.bytes.length) < 0) {
      const reason = errno();
      if (reason === ERRNO.EAGAIN || reason === ERRNO.EINTR || reason === ERRNO.ENOENT) return false;
      if (reason === ERRNO.ENODEV) this.events.disconnected();
      throw new SystemError("read from /dev/fuse", reason);
    }
    if (this.#answer(inbox)) {
      try {
        this.journal.park(inbox);
      } catch (error) {
        this.events.warn(`A waiting request would not survive a restart: ${messageOf(error)}`);
      }
    }
    inbox.clear();
    return true;
  }

  /** Sends one reply if the request takes one, whatever fails. */
  #answer(request: FuseRequest): Pending {
    const { unique } = request;
    try {
      const answering = this.#dispatch(request, unique);
      if (answering) return answering.catch((error) => this.#fail(unique, error));
    } catch (error) {
      this.#fail(unique, error);
    }
  }

  #dispatch(request: FuseRequest, unique: bigint): Pending {
    const file = this.files.byNode(request.node);
    switch (request.opcode) {
      case OPCODE.READ:
        return file ? this.#read(file, request, unique) : this.#refuse(unique, ERRNO.EIO);
      case OPCODE.WRITE:
      case OPCODE.FALLOCATE:
        if (!file?.writer) return this.#refuse(unique, file ? ERRNO.EROFS : ERRNO.EIO);
        if (request.opcode === OPCODE.WRITE) return this.#write(file.writer, request, unique);
        return this.#fallocate(file.writer, request, unique);
      case OPCODE.LOOKUP: {
        const found = this.files.byName(request.name);
        return this.#reply(unique, found && wire.encodeEntry(found));
      }
      case OPCODE.GETATTR:
        return this.#reply(
          unique,
          request.node === ROOT.node ? wire.encodeAttributes(ROOT) : file && wire.encodeAttributes(file),
        );
      case OPCODE.OPEN:
        return this.#reply(unique, file && wire.encodeOpen(file.openFlags));
      case OPCODE.RELEASE:
        return this.#reply(unique, NO_BODY);
      case OPCODE.INIT:
        return this.#reply(unique, wire.encodeInit(MAX_REQUEST_BYTES, READAHEAD_BYTES));
      case OPCODE.STATFS:
        return this.#reply(unique, wire.encodeStatfs());
      case OPCODE.SETATTR:
        return this.#refuse(unique, ERRNO.EPERM);
      // The kernel puts a write into the page cache, where every clone sees it, before it asks us. But before that it
      // must strip the file of its capabilities. So an image claims to have some, and never gives them up.
      case OPCODE.GETXATTR:
        return !file?.writer && request.measuredAttribute === "security.capability"
          ? this.#reply(unique, wire.encodeSize(1))
          : this.#refuse(unique, ERRNO.ENODATA);
      case OPCODE.REMOVEXATTR:
        return this.#refuse(unique, ERRNO.EROFS);
      case OPCODE.OPENDIR:
        return this.#refuse(unique, ERRNO.EACCES);
      case OPCODE.FORGET:
      case OPCODE.BATCH_FORGET:
      case OPCODE.INTERRUPT:
        return;
      default:
        // For flush and fsync the kernel takes this as success, and stops asking.
        return this.#refuse(unique, ERRNO.ENOSYS);
    }
  }

  #read({ reader, sizeBytes }: FuseFile, { offset, readBytes }: FuseRequest, unique: bigint): Pending {
    const replyBytes = REPLY_HEADER_BYTES + Math.max(0, Math.min(readBytes, sizeBytes - offset));
    const buffer = this.#buffers.take(replyBytes);
    const reading = reader.read(buffer.subarray(REPLY_HEADER_BYTES, replyBytes), offset);
    return reading
      ? reading.then(() => this.#send(unique, buffer, replyBytes))
      : this.#send(unique, buffer, replyBytes);
  }

  #write(disk: BlockDevice, { offset, writeData }: FuseRequest, unique: bigint): Pending {
    if (offset + writeData.length > disk.sizeBytes) return this.#refuse(unique, ERRNO.ENOSPC);
    return this.#replyAfter(disk.write(writeData, offset), unique, wire.encodeSize(writeData.length));
  }

  #fallocate(disk: BlockDevice, { offset, fallocate: { length, mode } }: FuseRequest, unique: bigint): Pending {
    if (offset + length > disk.sizeBytes && !(mode & KEEP_SIZE)) return this.#refuse(unique, ERRNO.ENOSPC);
    const within = Math.min(length, disk.sizeBytes - offset);
    const discards = mode & (PUNCH_HOLE | ZERO_RANGE) && within > 0;
    return this.#replyAfter(discards ? disk.discard(offset, within) : undefined, unique, NO_BODY);
  }

  #replyAfter(work: Pending, unique: bigint, body: Uint8Array): Pending {
    return work ? work.then(() => this.#reply(unique, body)) : this.#reply(unique, body);
  }

  /** No body means no such file. */
  #reply(unique: bigint, body: Uint8Array | undefined): void {
    if (!body) return this.#refuse(unique, ERRNO.ENOENT);
    const buffer = this.#buffers.take(REPLY_HEADER_BYTES + body.length);
    buffer.set(body, REPLY_HEADER_BYTES);
    this.#send(unique, buffer, REPLY_HEADER_BYTES + body.length);
  }

  #fail(unique: bigint, error: unknown): void {
    this.#refuse(unique, reportFailure(error, this.events.warn));
  }

  #refuse(unique: bigint, reason: number): void {
    this.#send(unique, this.#buffers.take(REPLY_HEADER_BYTES), REPLY_HEADER_BYTES, reason);
  }

  #send(unique: bigint, buffer: Uint8Array<ArrayBuffer>, lengthBytes: number, reason = 0): void {
    this.#header.setUint32(0, lengthBytes, true);
    this.#header.setInt32(4, -reason, true);
    this.#header.setBigUint64(8, unique, true);
    buffer.set(this.#headerBytes);
    // ENOENT: the request was answered before a restart.
    if (libc().write(this.fd, buffer, lengthBytes) < 0 && errno() !== ERRNO.ENOENT) {
      this.events.warn(new SystemError("answer a FUSE request", errno()).message);
    }
    // At once: replaying a write after the guest has overwritten it would bring old data back.
    this.journal.unpark(unique);
    this.#buffers.giveBack(buffer);
  }
}
