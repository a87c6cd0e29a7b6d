import type { Manifest, StartRequest } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { PlannedMount } from "../volumes/drive-volumes.ts";

/** What is decided about a sandbox before it has a VM. Nodes send it to each other, so its fields only grow. */
export type Plan =
  & Pick<SandboxRow, "teamId" | "templateId" | "alias" | "snapshotId" | "metadata" | "network">
  & Pick<SandboxRow, "onTimeout" | "autoResume" | "timeoutSeconds">
  & { secure: boolean; envdVersion?: string; parentId?: string; idempotencyKey?: string; requestHash?: string }
  & { volumeMounts?: PlannedMount[]; extensionParams?: SandboxRow["extensionParams"]; start?: StartOptions };

type StartOptions = Pick<StartRequest, "hasNewDrives" | "hasSameVolumes" | "kernelArguments">;

/** What a sandbox's transitions need of the other nodes, if there are any. */
export interface Peers {
  /** Whether a sandbox that bears another node's id may be in that node's hands. */
  readonly isShared: boolean;
  /** Call it before starting a VM from a snapshot that another node may have taken. */
  prepareToStart(snapshotId: string): Promise<void>;
  /** Returns a function that starts one child of a fork each time that it is called, here or on another node. */
  childLauncher(plan: Plan, manifest: Manifest): () => Promise<SandboxRow>;
}
