import { SECTOR_BYTES } from "../../../layers/lsmt.ts";
import type { Pending } from "../../../layers/pending.ts";
import { PositionalFile } from "../../../layers/positional-file.ts";
import { type BlockDevice, reportFailure } from "../io/block-device.ts";
import { BufferPool } from "../io/buffer-pool.ts";
import type { RequestSource } from "../io/request-loop.ts";
import { SharedMemory } from "../io/shared-memory.ts";
import { withoutSysAdmin } from "./capabilities.ts";
import { QUEUE_DEPTH, ublkCommand } from "./control.ts";
import { CommandRing } from "./io-uring.ts";

const PAYLOAD_BYTES = 16;
const FETCH = ublkCommand(0x20, PAYLOAD_BYTES);
const COMMIT_AND_FETCH = ublkCommand(0x21, PAYLOAD_BYTES);
const OP = { READ: 0, WRITE: 1, FLUSH: 2, DISCARD: 3, WRITE_ZEROES: 5 };
const DESCRIPTOR_WORDS = 6;
const DESCRIPTORS_BYTES = 4096;
/** A request's data is read and written at this position of the character device, plus its tag times the stride. */
const [DATA_START, DATA_STRIDE] = [0x80000000, 2 ** 25];

interface Queue {
  id: number;
  file: PositionalFile;
  memory: SharedMemory;
  descriptors: Uint32Array;
}

/**
 * Serves the one queue of every ublk device through one ring. The kernel insists that a queue's commands all come from
 * one thread. It keeps each request until it is committed, and gives it to the next daemon if we die.
 */
export class UblkQueues implements RequestSource {
  waitingCount = 0;
  readonly #ring = new CommandRing(4096);
  readonly fd = this.#ring.fd;
  readonly #queues = new Map<number, Queue>();
  readonly #buffers = new BufferPool();
  readonly #payload = new DataView(new ArrayBuffer(PAYLOAD_BYTES));
  readonly #payloadBytes = new Uint8Array(this.#payload.buffer);

  constructor(
    private readonly deviceOf: (id: number) => BlockDevice,
    private readonly warn: (message: string) => void,
  ) {}

  open(id: number): void {
    using undo = new DisposableStack();
    const file = undo.use(new PositionalFile(`/dev/ublkc${id}`, "write"));
    const memory = new SharedMemory(file.fd, DESCRIPTORS_BYTES, "read");
    undo.move();
    const queue = { id, file, memory, descriptors: new Uint32Array(memory.buffer) };
    this.#queues.set(id, queue);
    // The kernel parses no partition table on a device whose server fetched without privilege. Guests write these.
    withoutSysAdmin(() => {
      for (let tag = 0; tag < QUEUE_DEPTH; tag++) this.#queueCommand(queue, FETCH, tag, 0);
      this.#ring.submit();
    });
  }

  /** The device must be stopped. */
  close(id: number): void {
    const queue = this.#queues.get(id);
    this.#queues.delete(id);
    queue?.memory.unmap();
    queue?.file.close();
  }

  serve(): boolean {
    const hasServed = this.#ring.reap(this.#onFetched);
    this.#ring.submit();
    return hasServed;
  }

  readonly #onFetched = (token: number, result: number): void => {
    const queue = this.#queues.get(Math.floor(token / QUEUE_DEPTH));
    if (result < 0 || !queue) return; // The device was stopped.
    const tag = token % QUEUE_DEPTH;
    const at = tag * DESCRIPTOR_WORDS;
    const op = queue.descriptors[at] & 0xff;
    const length = queue.descriptors[at + 1] * SECTOR_BYTES;
    const offset = (queue.descriptors[at + 2] + queue.descriptors[at + 3] * 2 ** 32) * SECTOR_BYTES;
    const commit = (result: number) => this.#queueCommand(queue, COMMIT_AND_FETCH, tag, result);
    try {
      const work = this.#perform(queue, tag, op, offset, length);
      if (!work) return commit(length);
      this.waitingCount++;
      work.then(() => length, (error) => -reportFailure(error, this.warn)).then((result) => {
        this.waitingCount--;
        if (this.#queues.get(queue.id) === queue) commit(result);
        this.#ring.submit();
      });
    } catch (error) {
      commit(-reportFailure(error, this.warn));
    }
  };

  #perform({ id, file }: Queue, tag: number, op: number, offset: number, length: number): Pending {
    const device = this.deviceOf(id);
    if (op === OP.FLUSH) return;
    if (op === OP.DISCARD || op === OP.WRITE_ZEROES) return device.discard(offset, length);
    if (op !== OP.READ && op !== OP.WRITE) throw new Error(`ublk operation ${op} is not supported`);
    const buffer = this.#buffers.take(length);
    const data = buffer.subarray(0, length);
    const position = DATA_START + tag * DATA_STRIDE;
    if (op === OP.WRITE) {
      file.readSync(data, position);
      const writing = device.write(data, offset);
      this.#buffers.giveBack(buffer);
      return writing;
    }
    const deliver = () => {
      file.write(data, position);
      this.#buffers.giveBack(buffer);
    };
    const reading = device.read(data, offset);
    return reading ? reading.then(deliver) : deliver();
  }

  #queueCommand({ id, file }: Queue, command: number, tag: number, result: number): void {
    this.#payload.setUint16(2, tag, true);
    this.#payload.setInt32(4, result, true);
    this.#ring.queue(file.fd, command, id * QUEUE_DEPTH + tag, this.#payloadBytes);
  }
}
