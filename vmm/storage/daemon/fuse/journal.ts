import { PositionalFile } from "../../../layers/positional-file.ts";
import { finishedFilesIn, remove, replaceFile } from "../../../sys/files-sync.ts";
import { libcFunctions } from "../../../sys/libc.ts";
import { MAX_REQUEST_BYTES } from "../io/block-device.ts";
import { SharedMemory } from "../io/shared-memory.ts";
import { FuseRequest } from "./wire.ts";

const libc = libcFunctions({ mlock: { parameters: ["buffer", "usize"], result: "i32" } });

const INBOX_NAME = "inbox";
const INBOX_BYTES = MAX_REQUEST_BYTES + 4096;

/**
 * Keeps the requests that the kernel has handed over and we have not answered, for the next daemon to answer if we
 * die. The kernel reads each request straight into a mapped file, so a request that is answered at once costs nothing
 * more. One that has to wait is parked in a file of its own.
 */
export class RequestJournal {
  readonly inbox: FuseRequest;
  readonly #parked = new Set<bigint>();

  constructor(private readonly dir: string) {
    using file = new PositionalFile(`${dir}/${INBOX_NAME}`, "create");
    if (file.measureBytes() < INBOX_BYTES) file.write(new Uint8Array(INBOX_BYTES), 0);
    this.inbox = new FuseRequest(new Uint8Array(new SharedMemory(file.fd, INBOX_BYTES, "write").buffer));
    // The kernel fails a request if a process that is being killed takes a page fault while reading it.
    libc().mlock(this.inbox.bytes, BigInt(INBOX_BYTES));
  }

  get parkedCount(): number {
    return this.#parked.size;
  }

  park(request: FuseRequest): void {
    this.#parked.add(request.unique);
    replaceFile(`${this.dir}/${request.unique}`, request.bytes.subarray(0, request.lengthBytes));
  }

  unpark(unique: bigint): void {
    if (this.#parked.size > 0 && this.#parked.delete(unique)) remove(`${this.dir}/${unique}`);
  }

  /** What the daemon before us left. Each stays parked until it is answered. */
  unanswered(): FuseRequest[] {
    if (this.inbox.lengthBytes > 0) this.park(this.inbox);
    this.inbox.clear();
    for (const name of finishedFilesIn(this.dir)) if (name !== INBOX_NAME) this.#parked.add(BigInt(name));
    return [...this.#parked].map((unique) => new FuseRequest(Deno.readFileSync(`${this.dir}/${unique}`)));
  }
}
