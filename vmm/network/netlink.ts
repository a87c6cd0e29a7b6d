/** Requests to the kernel's network stack, without the cost of starting `ip` for them. Numbers are little-endian. */
import { checked, libcFunctions, SystemError } from "../sys/libc.ts";

const SEND = { name: "send", parameters: ["i32", "buffer", "usize", "i32"], result: "i32" } as const;
const libc = libcFunctions({
  socket: { parameters: ["i32", "i32", "i32"], result: "i32" },
  send: SEND,
  sendInPool: { ...SEND, nonblocking: true },
  recv: { parameters: ["i32", "buffer", "usize", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
});

const AF_NETLINK = 16;
const SOCK_RAW_CLOEXEC = 3 | 0o2000000;
const PROTOCOLS = { route: 0, netfilter: 12 };
const MSG_DONTWAIT = 0x40;
const NLM_F_REQUEST = 1;
const HEADER_BYTES = 16;
const [NLMSG_ERROR, NLMSG_DONE] = [2, 3];
/** The kernel sends a dump in parts no larger than this. */
const dumpBuffer = Buffer.alloc(32 * 1024);

/** The caller gives the fixed part of the body, and then its attributes. */
export function message(type: number, flags: number, ...body: number[][]): number[] {
  const bytes = body.flat();
  return [...u32(HEADER_BYTES + bytes.length), ...u16(type), ...u16(NLM_F_REQUEST | flags), ...u32(0), ...u32(0)]
    .concat(bytes);
}

export function attribute(type: number, ...content: number[][]): number[] {
  const bytes = content.flat();
  return [...u16(4 + bytes.length), ...u16(type)].concat(bytes, Array(-bytes.length & 3).fill(0));
}

/** The types and contents of the attributes in a message's body. */
export function attributesIn(bytes: Buffer): [type: number, content: Buffer][] {
  const TYPE_BITS = 0x3fff;
  const found: [number, Buffer][] = [];
  for (let start = 0; start < bytes.length; start += bytes.readUInt16LE(start) + 3 & ~3) {
    found.push([
      bytes.readUInt16LE(start + 2) & TYPE_BITS,
      bytes.subarray(start + 4, start + bytes.readUInt16LE(start)),
    ]);
  }
  return found;
}

export function u16(value: number): number[] {
  return [value & 0xff, value >>> 8 & 0xff];
}

export function u32(value: number): number[] {
  return [...u16(value), ...u16(value >>> 16)];
}

/** A socket that speaks for the network namespace in which it was opened. */
export class Netlink implements Disposable {
  readonly #fd: number;

  constructor(protocol: keyof typeof PROTOCOLS) {
    this.#fd = checked("open a netlink socket", libc().socket(AF_NETLINK, SOCK_RAW_CLOEXEC, PROTOCOLS[protocol]));
  }

  /** The kernel carries the messages out before `send` returns. */
  request(action: string, ...messages: number[][]): void {
    const bytes = Uint8Array.from(messages.flat());
    checked(action, libc().send(this.#fd, bytes, BigInt(bytes.length), 0));
    this.#throwIfRefused(action);
  }

  /** For what makes the kernel wait, as removing a link does. */
  async requestInPool(action: string, ...messages: number[][]): Promise<void> {
    const bytes = Uint8Array.from(messages.flat());
    const sent = await libc().sendInPool(this.#fd, bytes, BigInt(bytes.length), 0);
    if (sent !== bytes.length) throw new Error(`Cannot ${action}`);
    this.#throwIfRefused(action);
  }

  /** Gives the body of the one answer. */
  ask(action: string, request: number[]): Buffer {
    checked(action, libc().send(this.#fd, Uint8Array.from(request), BigInt(request.length), 0));
    const length = checked(action, libc().recv(this.#fd, dumpBuffer, BigInt(dumpBuffer.length), MSG_DONTWAIT));
    const body = Buffer.from(dumpBuffer.subarray(HEADER_BYTES, length));
    if (dumpBuffer.readUInt16LE(4) === NLMSG_ERROR) throw new SystemError(action, -body.readInt32LE());
    return body;
  }

  /** Gives the bodies of the answers. The kernel makes each part as it is asked for, so nothing waits. */
  dump(action: string, request: number[]): Buffer[] {
    checked(action, libc().send(this.#fd, Uint8Array.from(request), BigInt(request.length), 0));
    const bodies: Buffer[] = [];
    while (true) {
      const length = checked(action, libc().recv(this.#fd, dumpBuffer, BigInt(dumpBuffer.length), MSG_DONTWAIT));
      for (let start = 0; start < length; start += dumpBuffer.readUInt32LE(start) + 3 & ~3) {
        const type = dumpBuffer.readUInt16LE(start + 4);
        const body = dumpBuffer.subarray(start + HEADER_BYTES, start + dumpBuffer.readUInt32LE(start));
        if (type === NLMSG_ERROR) throw new SystemError(action, -body.readInt32LE());
        if (type === NLMSG_DONE) return bodies;
        bodies.push(Buffer.from(body));
      }
    }
  }

  [Symbol.dispose](): void {
    libc().close(this.#fd);
  }

  /** No acknowledgement is asked for, so any answer is an error: a header, and then the negated errno. */
  #throwIfRefused(action: string): void {
    const answer = new Int32Array(HEADER_BYTES / 4 + 1);
    if (libc().recv(this.#fd, answer, BigInt(answer.byteLength), MSG_DONTWAIT) < 0) return;
    throw new SystemError(action, -answer[HEADER_BYTES / 4]);
  }
}
