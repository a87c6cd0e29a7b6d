import type { Stack } from "../../layers/layer-id.ts";
import type { Extent } from "../../layers/layer-sink.ts";
import type { SharedStack, SharedStacks } from "../../layers/shared-stacks.ts";
import type { FuseFiles } from "./fuse/files.ts";
import type { ImageRecord } from "./records.ts";
import type { Learner, WorkingSets } from "./working-sets.ts";

/** The read-only files of the mount: one for each stack, however many owners it has. */
export class Images {
  readonly #open = new Map<string, { record: ImageRecord; stack: SharedStack; owners: number; learner?: Learner }>();

  constructor(
    private readonly stacks: SharedStacks,
    private readonly fuse: FuseFiles,
    private readonly workingSets: WorkingSets,
  ) {}

  /** That of the open image, else a new one. */
  recordFor(stack: Stack, sizeBytes: number): ImageRecord {
    return this.#open.get(keyOf({ stack, sizeBytes }))?.record ?? { name: this.fuse.newName(), stack, sizeBytes };
  }

  /** What is worth prefetching: nothing if the image is open, since its pages are cached. */
  workingSetOf(record: ImageRecord): Extent[] {
    return this.#open.has(keyOf(record)) ? [] : this.workingSets.of(record.stack);
  }

  /** A `recovered` image is past its first faults, and so teaches nothing. */
  share(record: ImageRecord, origin: "new" | "recovered"): void {
    const known = this.#open.get(keyOf(record));
    if (known) return void known.owners++;
    const stack = this.stacks.acquire(record.stack);
    const learner = origin === "new" ? this.workingSets.learnerFor(record.stack) : undefined;
    this.#open.set(keyOf(record), { record, stack, owners: 1, learner });
    this.fuse.addImage(record.name, {
      sizeBytes: record.sizeBytes,
      read(target, offset) {
        learner?.sawRead(offset, target.length);
        return stack.read(target, offset);
      },
    });
  }

  /** True if that was its last owner, and the file is gone. */
  unshare(record: ImageRecord): boolean {
    const image = this.#open.get(keyOf(record))!;
    if (--image.owners > 0) return false;
    this.fuse.remove(record.name);
    image.learner?.finish();
    image.stack[Symbol.dispose]();
    return this.#open.delete(keyOf(record));
  }
}

function keyOf({ stack, sizeBytes }: Omit<ImageRecord, "name">): string {
  return `${sizeBytes} ${stack.join()}`;
}
