// The commands of /dev/ublk-control, as in linux/ublk_cmd.h.
import { PositionalFile } from "../../../layers/positional-file.ts";
import { libcFunctions, SystemError } from "../../../sys/libc.ts";
import { MAX_REQUEST_BYTES } from "../io/block-device.ts";
import { CommandRing, ON_WORKER } from "./io-uring.ts";

const libc = libcFunctions({ poll: { parameters: ["buffer", "u32", "i32"], result: "i32", nonblocking: true } });

export const QUEUE_DEPTH = 32;

/** `_IOWR('u', number, size)`. */
export function ublkCommand(number: number, payloadBytes: number, direction = 3): number {
  return (direction << 30 | payloadBytes << 16 | 0x75 << 8 | number) >>> 0;
}

const NUMBERS = {
  "inspect": 0x02,
  "add": 0x04,
  "delete": 0x05,
  "start": 0x06,
  "stop": 0x07,
  "configure": 0x08,
  "begin to recover": 0x10,
  "finish recovering": 0x11,
};
const PAYLOAD_BYTES = 32;
const ANY_ID = 0xffffffff;
/** USER_RECOVERY and its REISSUE, so that requests wait for the next daemon; USER_COPY, so that tags need no buffers. */
const FEATURES = 1 << 3 | 1 << 4 | 1 << 7;
const INFO = { bytes: 64, queues: 0, depth: 2, maxRequestBytes: 8, id: 12, features: 24, ownerTag: 32 };
const MAX_DISCARD_SECTORS = 2 ** 21;
const POLLIN = 1;

/** Adds, starts and removes devices. The kernel runs each command on a thread of its own. */
export class UblkControl {
  readonly #device = new PositionalFile("/dev/ublk-control", "write");
  readonly #ring = new CommandRing(256);
  /** `buffer` is here to be kept from collection while the kernel uses it. */
  readonly #open = new Map<number, { finish: (result: number) => void; buffer?: DataView }>();
  #nextToken = 0;

  /** Returns the new device's id. The kernel keeps `ownerTag` with it, and gives it no meaning. */
  async add(ownerTag: bigint): Promise<number> {
    const info = new DataView(new ArrayBuffer(INFO.bytes));
    info.setUint16(INFO.queues, 1, true);
    info.setUint16(INFO.depth, QUEUE_DEPTH, true);
    info.setUint32(INFO.maxRequestBytes, MAX_REQUEST_BYTES, true);
    info.setUint32(INFO.id, ANY_ID, true);
    info.setUint32(INFO.features, FEATURES, true);
    info.setBigUint64(INFO.ownerTag, ownerTag, true);
    await this.send("add", ANY_ID, info);
    const id = info.getUint32(INFO.id, true);
    if ((info.getUint32(INFO.features, true) & FEATURES) === FEATURES) return id;
    await this.send("delete", id);
    throw new Error("This kernel's ublk lacks user recovery or user copy, which came with Linux 6.5");
  }

  async ownerTagOf(id: number): Promise<bigint> {
    const info = new DataView(new ArrayBuffer(INFO.bytes));
    await this.send("inspect", id, info);
    return info.getBigUint64(INFO.ownerTag, true);
  }

  configure(id: number, sizeBytes: number): Promise<void> {
    const params = new DataView(new ArrayBuffer(64));
    params.setUint32(0, params.byteLength, true);
    params.setUint32(4, 0b11, true); // The basic and the discard parameters follow.
    [9, 12, 12, 12].forEach((shift, at) => params.setUint8(12 + at, shift)); // Logical, physical, best and least I/O.
    params.setUint32(16, MAX_REQUEST_BYTES / 512, true);
    params.setBigUint64(24, BigInt(sizeBytes / 512), true);
    params.setUint32(44, 4096, true); // Discard granularity.
    params.setUint32(48, MAX_DISCARD_SECTORS, true);
    params.setUint32(52, MAX_DISCARD_SECTORS, true); // For writing zeros.
    params.setUint16(56, 1, true); // Ranges per discard.
    return this.send("configure", id, params);
  }

  async send(command: keyof typeof NUMBERS, id: number, buffer?: DataView<ArrayBuffer>): Promise<void> {
    const payload = new DataView(new ArrayBuffer(PAYLOAD_BYTES));
    payload.setUint32(0, id, true);
    payload.setUint16(4, 0xffff, true); // No queue in particular.
    payload.setUint16(6, buffer?.byteLength ?? 0, true);
    if (buffer) payload.setBigUint64(8, Deno.UnsafePointer.value(Deno.UnsafePointer.of(buffer.buffer)), true);
    payload.setUint32(16, Deno.pid, true);
    const opcode = ublkCommand(NUMBERS[command], PAYLOAD_BYTES, command === "inspect" ? 2 : 3);
    const token = this.#nextToken = (this.#nextToken + 1) >>> 0;
    this.#ring.queue(this.#device.fd, opcode, token, new Uint8Array(payload.buffer), ON_WORKER);
    this.#ring.submit();
    const result = await new Promise<number>((finish) => {
      this.#open.set(token, { finish, buffer });
      if (this.#open.size === 1) void this.#awaitCompletions();
    });
    if (result < 0) {
      throw new SystemError(`${command} ${id === ANY_ID ? "a ublk device" : `ublk device ${id}`}`, -result);
    }
  }

  async #awaitCompletions(): Promise<void> {
    const pollFd = new Int32Array(new ArrayBuffer(8));
    pollFd.set([this.#ring.fd, POLLIN]);
    while (this.#open.size > 0) {
      await libc().poll(pollFd, 1, -1);
      this.#ring.reap((token, result) => {
        this.#open.get(token)!.finish(result);
        this.#open.delete(token);
      });
    }
  }
}
