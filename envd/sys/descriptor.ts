import { Refusal } from "../errors.ts";
import { NO_BYTES } from "./bytes.ts";
import { Condition } from "./condition.ts";
import { HUNG_UP, READABLE, shareThread, watch, WRITABLE } from "./event-loop.ts";
import { countBuffer } from "./garbage.ts";
import { EAGAIN, errno, libc, systemError } from "./libc.ts";

const EIO = 5;

/** All reads land here and are copied out at their real size, so that an idle descriptor holds no buffer. */
const scratch = new Uint8Array(256 * 1024);

const BULK_BUFFER_BYTES = 1024 * 1024;
/** A read this large suggests that more are coming. */
const BULK_READ_BYTES = 16 * 1024;
let bulkBuffersLeft = 8;

/** Owns a non-blocking file descriptor. Closing it fails whatever waits on it. */
export class Descriptor implements Disposable {
  protected readonly readable = new Condition();
  protected readonly writable = new Condition();
  readonly #unwatch: () => void;
  #fd: number | undefined;
  #bulk?: { buffer?: Uint8Array };
  writtenBytes = 0;
  /** Whether either side has closed. */
  isHungUp = false;
  onHangUp?: () => void;

  constructor(fd: number) {
    this.#fd = fd;
    this.#unwatch = watch(fd, (events) => this.#notify(events));
  }

  get isClosed(): boolean {
    return this.#fd === undefined;
  }

  get fd(): number {
    if (this.#fd === undefined) throw new Refusal("canceled", "the stream is closed");
    return this.#fd;
  }

  #notify(events: number): void {
    if (events & (READABLE | HUNG_UP)) this.readable.notify();
    if (events & (WRITABLE | HUNG_UP)) this.writable.notify();
    if (events & HUNG_UP) {
      this.isHungUp = true;
      this.onHangUp?.();
    }
  }

  /** Resolves at the next change, which may be spurious. Try the operation first. */
  whenReadable(): Promise<void> {
    return this.readable.wait();
  }

  /** Until disposed, a read may overwrite the one before, which spares a copy and fresh pages for each. */
  readInBulk(): Disposable {
    this.#bulk = {};
    return {
      [Symbol.dispose]: () => {
        if (this.#bulk?.buffer) bulkBuffersLeft++;
        this.#bulk = undefined;
      },
    };
  }

  /** What has arrived, perhaps nothing; `undefined` at the end. */
  readNow(): Uint8Array | undefined {
    const buffer = this.#bulk?.buffer ?? scratch;
    const count = libc().read(this.fd, buffer, BigInt(buffer.length));
    if (count > 0) {
      if (buffer !== scratch) return buffer.subarray(0, count);
      if (this.#bulk && count >= BULK_READ_BYTES && bulkBuffersLeft > 0) {
        bulkBuffersLeft--;
        countBuffer(BULK_BUFFER_BYTES);
        this.#bulk.buffer = new Uint8Array(BULK_BUFFER_BYTES);
      }
      countBuffer(count);
      return scratch.slice(0, count);
    }
    // EIO is how a terminal ends.
    if (count === 0 || errno() === EIO) return undefined;
    if (errno() === EAGAIN) return NO_BYTES;
    throw systemError("read");
  }

  /** At least one byte; `undefined` at the end. */
  async read(): Promise<Uint8Array | undefined> {
    await shareThread();
    while (true) {
      const bytes = this.readNow();
      if (bytes !== NO_BYTES) return bytes;
      await this.readable.wait();
    }
  }

  async write(bytes: Uint8Array): Promise<void> {
    while (bytes.length > 0) {
      bytes = bytes.subarray(await this.writeWith((fd) => libc().write(fd, bytes, BigInt(bytes.length))));
    }
  }

  /** Repeats a writing call until it has room, and gives its count. */
  protected async writeWith(call: (fd: number) => number): Promise<number> {
    await shareThread();
    while (true) {
      const count = call(this.fd);
      if (count >= 0) {
        this.writtenBytes += count;
        return count;
      }
      if (errno() !== EAGAIN) throw systemError("write");
      await this.writable.wait();
    }
  }

  close(): void {
    if (this.#fd === undefined) return;
    this.#unwatch();
    libc().close(this.#fd);
    this.#fd = undefined;
    this.#notify(HUNG_UP);
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
