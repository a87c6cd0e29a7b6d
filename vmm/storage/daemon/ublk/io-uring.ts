import { checked, errno, libcFunctions, SystemError } from "../../../sys/libc.ts";
import { ERRNO } from "../io/block-device.ts";
import { SharedMemory } from "../io/shared-memory.ts";

const libc = libcFunctions({
  setup: { name: "syscall", parameters: ["i64", "u32", "buffer"], result: "i32" },
  enter: { name: "syscall", parameters: ["i32", "i32", "u32", "u32", "u32", "pointer", "pointer"], result: "i32" },
});

const [SYS_SETUP, SYS_ENTER] = [425n, 426];
const SETUP_FLAGS = 1 << 3 | 1 << 10; // CQSIZE and SQE128.
const ENTER_GET_EVENTS = 1;
const CQ_OVERFLOW = 2;
const SQES_MAP_OFFSET = 0x10000000;
const SUBMISSIONS = 64;
const [SQE_BYTES, CQE_BYTES] = [128, 16];
const OP_URING_CMD = 46;
/**
 * IOSQE_ASYNC, for a command that blocks. Without it Linux 6.12 runs such a command later from its slot in the ring,
 * which by then may hold another.
 */
export const ON_WORKER = 1 << 4;
/** Where `struct io_uring_params` gives each field's place in the rings, in 32-bit words. */
const PARAM = { cqEntries: 1, flags: 2, sqTail: 11, sqFlags: 14, sqArray: 16, cqHead: 20, cqTail: 21, cqes: 25 };

/** An io_uring that carries drivers' commands and nothing else. It lasts as long as the process. */
export class CommandRing {
  readonly fd: number;
  readonly #rings: Uint32Array;
  readonly #sqes: Uint8Array;
  readonly #sqeFields: DataView;
  /** Indexes into `#rings`. */
  readonly #at: Record<keyof typeof PARAM, number>;
  #unsubmitted = 0;

  /** `completions` is a power of two. The kernel keeps any beyond that aside. */
  constructor(private readonly completions: number) {
    const params = new Uint32Array(30);
    params[PARAM.cqEntries] = completions;
    params[PARAM.flags] = SETUP_FLAGS;
    this.fd = checked("set up io_uring", libc().setup(SYS_SETUP, SUBMISSIONS, params));
    const places = Object.entries(PARAM).map(([name, word]) => [name, params[word] / 4]);
    this.#at = Object.fromEntries(places);
    const ringsBytes = Math.max(params[PARAM.sqArray] + 4 * SUBMISSIONS, params[PARAM.cqes] + CQE_BYTES * completions);
    this.#rings = new Uint32Array(new SharedMemory(this.fd, ringsBytes, "write").buffer);
    this.#sqes = new Uint8Array(new SharedMemory(this.fd, SQE_BYTES * SUBMISSIONS, "write", SQES_MAP_OFFSET).buffer);
    this.#sqeFields = new DataView(this.#sqes.buffer);
    for (let slot = 0; slot < SUBMISSIONS; slot++) this.#rings[this.#at.sqArray + slot] = slot;
  }

  /** `token`, a 32-bit number, comes back with the completion. */
  queue(fd: number, command: number, token: number, payload: Uint8Array, flags = 0): void {
    if (this.#unsubmitted === SUBMISSIONS) this.submit();
    const tail = this.#rings[this.#at.sqTail];
    const start = tail % SUBMISSIONS * SQE_BYTES;
    this.#sqes.fill(0, start, start + SQE_BYTES);
    this.#sqes[start] = OP_URING_CMD;
    this.#sqes[start + 1] = flags;
    this.#sqeFields.setInt32(start + 4, fd, true);
    this.#sqeFields.setUint32(start + 8, command, true);
    this.#sqeFields.setUint32(start + 32, token, true);
    this.#sqes.set(payload, start + 48);
    Atomics.store(this.#rings, this.#at.sqTail, tail + 1);
    this.#unsubmitted++;
  }

  submit(): void {
    while (this.#unsubmitted > 0) this.#unsubmitted -= this.#enter(this.#unsubmitted, 0);
  }

  /** Passes on the completions that have come, without blocking. False if none had. */
  reap(onCompletion: (token: number, result: number) => void): boolean {
    if (Atomics.load(this.#rings, this.#at.sqFlags) & CQ_OVERFLOW) this.#enter(0, ENTER_GET_EVENTS);
    const tail = Atomics.load(this.#rings, this.#at.cqTail);
    let head = this.#rings[this.#at.cqHead];
    if (head === tail) return false;
    while (head !== tail) {
      const cqe = this.#at.cqes + head % this.completions * CQE_BYTES / 4;
      const token = this.#rings[cqe];
      const result = this.#rings[cqe + 2] | 0;
      Atomics.store(this.#rings, this.#at.cqHead, head = (head + 1) >>> 0);
      onCompletion(token, result);
    }
    return true;
  }

  #enter(submissions: number, flags: number): number {
    const submitted = libc().enter(SYS_ENTER, this.fd, submissions, 0, flags, null, null);
    if (submitted >= 0 || errno() === ERRNO.EINTR) return Math.max(0, submitted);
    throw new SystemError("submit to io_uring", errno());
  }
}
