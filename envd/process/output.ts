/**
 * A command's output on its way to any number of readers.
 *
 * Output counts as delivered only once some reader's TCP has acknowledged it. A guest can be captured at any instant,
 * and after a restore it goes on writing to connections that no longer exist; what it wrote there must still reach the
 * next reader.
 */
import { Refusal } from "../errors.ts";
import { concat } from "../sys/bytes.ts";
import { Condition } from "../sys/condition.ts";

/** How far the command may run ahead of its fastest reader. */
export const WINDOW_BYTES = 256 * 1024;
/** A reader this far behind is dropped. */
export const MAX_LAG_BYTES = 8 * 1024 * 1024;
/** Positions leave this gap between chunks, so that limits in bytes also bound the number of chunks. */
const CHUNK_COST_BYTES = 64;
const MERGE_BELOW_BYTES = 4096;

export type Channel = "stdout" | "stderr" | "pty";

export interface Chunk {
  channel: Channel;
  bytes: Uint8Array;
}

interface PlacedChunk extends Chunk {
  start: number;
}

/** The part of a socket that tells what has arrived. */
export interface Link {
  readonly writtenBytes: number;
  readonly acknowledgedBytes: number;
  readonly isClosed: boolean;
}

export interface Reader extends Disposable {
  /** The next chunk, if there is one yet. Throws if this reader was dropped. */
  take(): Chunk | undefined;
  /** Says that all that was taken has been written to the link. */
  markSent(): void;
}

interface Subscription {
  link: Link;
  onChange: () => void;
  position: number;
  /** For each chunk sent and not yet acknowledged, where it ends in the link and in the output. */
  inFlight: { linkBytes: number; position: number }[];
  /** Between `take` and `markSent`. */
  isSending?: boolean;
  state: "reading" | "dropped" | "left";
}

export class Output {
  readonly #chunks: PlacedChunk[] = [];
  readonly #room = new Condition();
  #subscriptions: Subscription[] = [];
  #end = 0;
  #delivered = 0;

  /** `backlogBytes` says how much to keep while nobody reads. */
  constructor(private readonly backlogBytes: () => number) {}

  #readers(): Subscription[] {
    return this.#subscriptions.filter(({ state }) => state === "reading");
  }

  /** Whether the command may go on. Without readers it always may. */
  get hasRoom(): boolean {
    const readers = this.#readers();
    return readers.length === 0 || readers.some(({ position }) => this.#end - position < WINDOW_BYTES);
  }

  /** Whether a reader has taken output that its peer has not yet acknowledged. */
  get isInFlight(): boolean {
    this.#collectAcknowledgements();
    return this.#subscriptions.some(({ isSending, inFlight }) => isSending || inFlight.length > 0);
  }

  whenRoomChanges(): Promise<void> {
    return this.#room.wait();
  }

  append(channel: Channel, bytes: Uint8Array): void {
    const last = this.#chunks.at(-1);
    if (last?.channel === channel && last.bytes.length + bytes.length < MERGE_BELOW_BYTES) {
      last.bytes = concat([last.bytes, bytes]);
    } else {
      this.#end += CHUNK_COST_BYTES;
      this.#chunks.push({ channel, bytes, start: this.#end });
    }
    this.#end += bytes.length;
    this.notifyReaders();
    for (const reader of this.#readers()) if (this.#end - reader.position > MAX_LAG_BYTES) reader.state = "dropped";
    this.trim();
  }

  notifyReaders(): void {
    for (const { onChange } of this.#readers()) onChange();
  }

  /** Forgets what is delivered or over the limit, and says how much is left. */
  trim(): number {
    this.#collectAcknowledgements();
    const positions = this.#readers().map(({ position }) => position);
    const limit = positions.length > 0 ? MAX_LAG_BYTES : this.backlogBytes();
    const keepFrom = Math.max(this.#end - limit, Math.min(this.#delivered, ...positions));
    while (this.#chunks.length > 0) {
      const first = this.#chunks[0];
      if (first.start + first.bytes.length > keepFrom) {
        if (first.start < keepFrom) this.#chunks[0] = { ...tail(first, keepFrom), start: keepFrom };
        break;
      }
      this.#chunks.shift();
    }
    return this.#end - keepFrom;
  }

  #collectAcknowledgements(): void {
    this.#subscriptions = this.#subscriptions.filter(({ link, inFlight, state }) => {
      const acknowledged = inFlight.length > 0 ? link.acknowledgedBytes : 0;
      while (inFlight.length > 0 && inFlight[0].linkBytes <= acknowledged) {
        this.#delivered = Math.max(this.#delivered, inFlight.shift()!.position);
      }
      return state !== "left" || (inFlight.length > 0 && !link.isClosed);
    });
  }

  /** The reader starts at the first byte that nobody has received. */
  subscribe(link: Link, onChange: () => void): Reader {
    const position = Math.max(this.#end - this.trim(), this.#delivered);
    const subscription: Subscription = { link, onChange, position, inFlight: [], state: "reading" };
    this.#subscriptions.push(subscription);
    return {
      take: () => this.#take(subscription),
      markSent: () => {
        subscription.isSending = false;
        subscription.inFlight.push({ linkBytes: link.writtenBytes, position: subscription.position });
      },
      [Symbol.dispose]: () => {
        subscription.state = "left";
        this.#room.notify();
        this.trim();
      },
    };
  }

  #take(subscription: Subscription): Chunk | undefined {
    if (subscription.state === "dropped") {
      throw new Refusal("resource_exhausted", `this reader fell more than ${MAX_LAG_BYTES} bytes behind another`);
    }
    const { position } = subscription;
    const next = this.#chunks[this.#chunks.findLastIndex(({ start, bytes }) => start + bytes.length <= position) + 1];
    if (!next) return undefined;
    subscription.position = next.start + next.bytes.length;
    subscription.isSending = true;
    this.#room.notify();
    return tail(next, position);
  }
}

function tail({ channel, bytes, start }: PlacedChunk, position: number): Chunk {
  return { channel, bytes: bytes.subarray(Math.max(0, position - start)) };
}
