import type { Logger } from "pino";
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { Storage } from "../storage/client/storage.ts";
import { ifExists } from "../sys/files.ts";
import { untraced } from "../sys/trace.ts";
import type { LayerStore } from "./layer-store.ts";

/** Layers above a stack's base at which a merge starts, and at which a capture waits for it. */
const MERGE_DEPTH = 8;
const MAX_DEPTH = 48;
const MIN_RUN = 4;
/** Less than this is not worth a look at a stack's index. */
const MIN_WASTE_BYTES = 32 * 2 ** 20;

interface Merge {
  run: Stack;
  merged: LayerId;
}

/**
 * Keeps stacks shallow. Manifests never change, so a merge is only remembered: open disks switch to it at once, and
 * later captures use it in place of its run, whose layers are then collected.
 */
export class Compactor {
  #merges: Merge[] = [];
  readonly #queued = new Set<LayerId>();
  #queue: Promise<void> = Promise.resolve();

  constructor(private readonly layers: LayerStore, private readonly storage: Storage, private readonly log: Logger) {}

  /** The same content in as few layers as finished merges allow. */
  shorten(stack: Stack): Stack {
    return this.#merges.reduce((stack, { run, merged }) => {
      const start = stack.indexOf(run[0]);
      return start >= 0 && run.every((id, i) => stack[start + i] === id)
        ? stack.toSpliced(start, run.length, merged)
        : stack;
    }, stack);
  }

  /** Starts a merge if the stack is deep or wasteful. Resolves at once, unless captures have far outrun the merging. */
  consider(stack: Stack, baseDepth: number): Promise<void> {
    const upper = this.shorten(stack).slice(baseDepth);
    if (upper.length >= 2 && !this.#queued.has(upper[0])) {
      const hold = this.layers.hold(upper);
      this.#queued.add(upper[0]);
      this.#queue = untraced(() =>
        this.#queue
          .then(() => this.#merge(upper, hold.fresh()))
          .catch((err) => this.log.warn({ err }, "Cannot merge layers"))
          .finally(() => {
            this.#queued.delete(upper[0]);
            hold[Symbol.dispose]();
          })
      );
    }
    return upper.length >= MAX_DEPTH ? this.#queue : Promise.resolve();
  }

  /** Forgets the merges whose runs are no longer in use, and returns the layers of the others. */
  retain(inUse: ReadonlySet<LayerId>): LayerId[] {
    const kept = new Set<LayerId>();
    this.#merges = this.#merges.filter(({ run, merged }) =>
      run.every((id) => inUse.has(id) || kept.has(id)) && kept.add(merged)
    );
    return [...kept];
  }

  idle(): Promise<void> {
    return this.#queue;
  }

  async #merge(upper: Stack, merged: LayerId): Promise<void> {
    const files = await Promise.all(upper.map((id) => ifExists(Deno.stat(this.layers.path(id)))));
    const sizesBytes = files.map((file) => file?.size ?? 0);
    const isWasteful = await this.#isWasteful(upper, sizesBytes.reduce((a, b) => a + b));
    if (!isWasteful && upper.length < MERGE_DEPTH) return;
    const run = isWasteful ? upper : upper.slice(startOfRun(sizesBytes));
    await this.storage.merge(run, merged);
    await this.storage.substitute(run, merged);
    this.#merges.push({ run, merged });
  }

  /** Whether over a third of what the layers store has been overwritten or freed by later ones. */
  async #isWasteful(layers: Stack, storedBytes: number): Promise<boolean> {
    if (storedBytes < MIN_WASTE_BYTES) return false;
    const liveBytes = (await this.storage.dataExtents(layers)).reduce((sum, { length }) => sum + length, 0);
    return storedBytes > 1.5 * liveBytes && storedBytes - liveBytes > MIN_WASTE_BYTES;
  }
}

/** Stops above a layer that dwarfs those over it, so that a byte is rewritten only a logarithmic number of times. */
export function startOfRun(sizesBytes: readonly number[]): number {
  let start = sizesBytes.length;
  let runBytes = 0;
  while (start > 0 && (sizesBytes.length - start < MIN_RUN || sizesBytes[start - 1] <= 2 * runBytes)) {
    runBytes += sizesBytes[--start];
  }
  return start;
}
