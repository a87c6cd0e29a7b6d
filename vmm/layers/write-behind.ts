import pLimit from "p-limit";
import type { Pending } from "./pending.ts";
import type { PositionalFile } from "./positional-file.ts";

const BATCH_BYTES = 16 * 2 ** 20;
const MAX_BACKLOG_BYTES = 4 * BATCH_BYTES;
/** Write-backs wait in the thread pool, most of which must stay free for reads. */
const inTurn = pLimit(4);

/**
 * Keeps one file's dirty pages few, so that the sync after a seal is short, and so that a guest that outruns the
 * host's disk waits alone: left to itself the kernel would throttle the thread that serves every guest.
 */
export class WriteBehind {
  /** Once we have seen a write-back error, the kernel no longer reports it to whoever syncs the sealed file. */
  hasLostData = false;
  #backlogBytes = 0;
  #running: Promise<void> | undefined;

  constructor(private readonly file: PositionalFile) {}

  /** The writer must wait for the result. */
  wrote(bytes: number): Pending {
    this.#backlogBytes += bytes;
    if (this.#backlogBytes > MAX_BACKLOG_BYTES && this.#running) return this.#running;
    if (this.#backlogBytes < BATCH_BYTES || this.#running) return;
    this.#backlogBytes = 0;
    this.#running = inTurn(() => this.file.writeBack()).then((succeeded) => {
      this.hasLostData ||= !succeeded;
      this.#running = undefined;
      this.wrote(0);
    });
  }
}
