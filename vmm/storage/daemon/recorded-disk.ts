import { type LayerId, newLayerId, type Stack } from "../../layers/layer-id.ts";
import type { SharedStacks } from "../../layers/shared-stacks.ts";
import { VmmError } from "../../sys/errors.ts";
import { Disk } from "./disk.ts";
import type { LayerFiles } from "./layer-files.ts";
import type { DiskRecord } from "./records.ts";
import { SpillingDisk } from "./spilling-disk.ts";

/** A disk and its record, changed together so that a daemon killed at any point leaves one that can be recovered. */
export class RecordedDisk {
  readonly device: Disk;
  /** On ublk, the way to `device`. */
  readonly spilling?: SpillingDisk;

  /** Opens a new disk, or recovers one. */
  constructor(
    public record: DiskRecord,
    private readonly stacks: SharedStacks,
    private readonly files: LayerFiles,
    private readonly save: (record: DiskRecord) => void,
  ) {
    const { sealedFrom, ...settled } = record;
    const wasSealCutShort = sealedFrom !== undefined && files.hasWritable(sealedFrom);
    this.record = wasSealCutShort ? { ...settled, stack: record.stack.slice(0, -1), writable: sealedFrom } : settled;
    if (wasSealCutShort) save(this.record);
    // On ublk, `CachedDisk` guards the reserve.
    const openWritable = () => files.openWritable(this.record.writable, { keepsReserve: record.ublkId === undefined });
    const writable = files.hasWritable(this.record.writable) ? openWritable() : undefined;
    this.device = new Disk(record.sizeBytes, stacks.acquire(this.record.stack), writable, openWritable);
    if (record.ublkId !== undefined) this.spilling = new SpillingDisk(this.device, files.spillDirOf(record.name));
  }

  /** The part of a seal that may have to wait. */
  async prepareSeal(): Promise<void> {
    await this.spilling?.store();
    await this.device.writable?.prepareSeal();
  }

  /** Runs without a pause, so no write can fall between its steps. */
  seal(id: LayerId): Stack {
    const { device, record: before } = this;
    const top = device.writable;
    if (before.hasLostWrites) {
      throw new VmmError("damaged", "The disk cannot be saved: the host failed to store some of its writes");
    }
    if (this.spilling?.hasSpilled) throw new VmmError("disk_full", "The host's disk is full");
    if (!top || top.isEmpty || before.stack.includes(id)) return before.stack;
    this.files.assertUnused(id);
    const after = { ...before, stack: [...before.stack, id], writable: newLayerId() };
    using undo = new DisposableStack();
    const sealed = undo.use(this.stacks.acquire(after.stack));
    top.writeSeal(before.sizeBytes);
    this.save({ ...after, sealedFrom: before.writable });
    undo.defer(() => this.save(before));
    this.files.publish(before.writable, id);
    undo.move();

    this.record = after;
    device.writable = undefined;
    device.restack(sealed);
    void top.close();
    this.files.deleteWritable(before.writable);
    return after.stack;
  }

  noteLostWrite(): void {
    if (!this.record.hasLostWrites) this.save(this.record = { ...this.record, hasLostWrites: true });
  }

  /** Must not overlap with `seal` or `close`. */
  async substitute(run: Stack, merged: LayerId): Promise<void> {
    const { stack } = this.record;
    const start = stack.findIndex((_, at) => run.length > 0 && run.every((id, step) => stack[at + step] === id));
    if (start < 0) return;
    using sealed = this.stacks.acquire(stack.toSpliced(start, run.length, merged));
    await sealed.load();
    const after = { ...this.record, stack: sealed.layers };
    this.save(after);
    this.record = after;
    this.device.restack(sealed.retain());
  }

  /** Deletes the writable layer, so the record must be gone already. */
  close(): Promise<void> {
    this.spilling?.close();
    this.files.deleteWritable(this.record.writable);
    return this.device.close();
  }
}
