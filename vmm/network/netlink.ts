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
