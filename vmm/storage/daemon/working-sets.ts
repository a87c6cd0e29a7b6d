import { type LayerId, layerPath, type Stack } from "../../layers/layer-id.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import { writeDurably } from "../../sys/files.ts";

const FILE_VERSION = 1;
const MAX_BYTES = 32 * 2 ** 20;
const MAX_EXTENTS = 1024;
/** A guest that has read less has not got as far as answering. */
const MIN_SAVED_EXTENTS = 16;
const LEARNING_MS = 10_000;
const MAX_LINEAGES_IN_MEMORY = 64;
/** Page faults jump about. Whoever starts by reading this much in ascending order is copying or warming the file. */
const SCAN_BYTES = 2 * 2 ** 20;

export interface Learner {
  sawRead(offset: number, length: number): void;
  finish(): void;
}

/**
 * Learns which pages a restored guest touches first. Every pause makes a new image with an empty page cache, but
 * guests that descend from one boot keep their kernel and envd in the same places, so one resume predicts the rest.
 * What is learnt is kept beside that boot's memory layer, and collected with it.
 */
export class WorkingSets {
  /** By lowest layer, the oldest first. */
  readonly #extents = new Map<LayerId, Extent[]>();

  constructor(private readonly layersDir: string) {}

  /** In the order in which they were needed. */
  of([lowest]: Stack): Extent[] {
    if (lowest === undefined) return [];
    const known = this.#extents.get(lowest);
    return known?.length ? known : this.#load(lowest);
  }

  /** For a newly opened image, if there is something to learn from its reads. */
  learnerFor(stack: Stack): Learner | undefined {
    if (stack.length < 2 || this.of(stack).length > 0) return;
    const [lowest] = stack;
    const extents = this.#remember(lowest, []);
    let bytesLeft = MAX_BYTES;
    let isAscending = true;
    let isFinished = false;
    const finish = (): void => {
      if (isFinished) return;
      isFinished = true;
      if (extents.length < MIN_SAVED_EXTENTS) return void this.#extents.delete(lowest);
      // Without the file, the next daemon learns again.
      writeDurably(this.#pathOf(lowest), JSON.stringify({ version: FILE_VERSION, extents })).catch(() => {});
    };
    setTimeout(finish, LEARNING_MS);
    return {
      sawRead(offset: number, length: number): void {
        if (isFinished || bytesLeft < length || extents.length === MAX_EXTENTS) return;
        bytesLeft -= length;
        isAscending &&= offset > (extents.at(-1)?.offset ?? -1);
        extents.push({ offset, length });
        if (isAscending && MAX_BYTES - bytesLeft >= SCAN_BYTES) extents.length = bytesLeft = 0;
      },
      finish,
    };
  }

  /** The file is only advice: one that is absent, damaged or of another version is as good as none. */
  #load(lowest: LayerId): Extent[] {
    try {
      const { version, extents } = JSON.parse(Deno.readTextFileSync(this.#pathOf(lowest)));
      const isPages = ({ offset, length }: Extent) =>
        offset >= 0 && length > 0 && offset % 4096 === 0 && length % 512 === 0;
      return version === FILE_VERSION && extents.every(isPages) ? this.#remember(lowest, extents) : [];
    } catch {
      return [];
    }
  }

  #remember(lowest: LayerId, extents: Extent[]): Extent[] {
    this.#extents.set(lowest, extents);
    if (this.#extents.size > MAX_LINEAGES_IN_MEMORY) this.#extents.delete(this.#extents.keys().next().value!);
    return extents;
  }

  #pathOf(lowest: LayerId): string {
    return `${layerPath(this.layersDir, lowest)}.working-set`;
  }
}
