import type { Machine } from "../../vmm/index.ts";
import type { SandboxRow, SnapshotRow } from "../db/schema/index.ts";
import type { Context, Live } from "./context.ts";
import { pauseSandbox } from "./pause.ts";
import { reconcile } from "./reconcile.ts";
import { resumeSandbox, wakeSandbox } from "./resume.ts";

/** A sandbox under its lock, for work of several steps that nobody may come between, such as a move to another node. */
export class HeldSandbox implements Live {
  constructor(private readonly context: Context, public row: SandboxRow) {}

  get machine(): Machine | undefined {
    return this.context.running.machineOf(this.row.id);
  }

  get isPausedHere(): boolean {
    return this.row.state === "paused" && this.row.nodeId === this.context.nodeId;
  }

  snapshot(): Promise<SnapshotRow> {
    return this.context.rows.snapshotOf(this.row);
  }

  /** After a failure, whose commit may have gone through all the same. */
  async refresh(): Promise<void> {
    this.row = await reconcile(this.context, this.row.id) ?? this.row;
  }

  async pause(): Promise<void> {
    if (this.machine) this.row = await pauseSandbox(this.context, this.machine, true);
  }

  async resume(timeoutSeconds: number): Promise<void> {
    this.row = await resumeSandbox(this.context, this.row, { timeoutSeconds });
  }

  async wake(): Promise<void> {
    this.row = (await wakeSandbox(this.context, this.row)).row;
  }

  /** It must be paused, and its snapshot in the object store. */
  async giveTo(nodeId: string): Promise<void> {
    const message = `Moved from node ${this.row.nodeId} to node ${nodeId}`;
    this.row = await this.context.rows.commit(this.row, { nodeId }, { type: "moved", message });
  }
}
