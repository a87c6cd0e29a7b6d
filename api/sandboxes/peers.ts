import type { Manifest, StartRequest } from "../../vmm/index.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import type { PlannedMount } from "../volumes/drive-volumes.ts";

/** What is decided about a sandbox before it has a VM. Nodes send it to each other, so its fields only grow. */
export type Plan =
  & Pick<SandboxRow, "teamId" | "templateId" | "alias" | "snapshotId" | "metadata" | "network">
  & Pick<SandboxRow, "onTimeout" | "autoResume" | "timeoutSeconds">
  & Partial<Pick<SandboxRow, "idleTimeoutSeconds" | "retentionSeconds" | "sourceId" | "buildId">>
  & { secure: boolean; envdVersion?: string; parentId?: string; idempotencyKey?: string; requestHash?: string }
  & { volumeMounts?: PlannedMount[]; extensionParams?: SandboxRow["extensionParams"]; start?: StartOptions };

export type StartOptions = Pick<
  StartRequest,
  "hasNewDrives" | "hasSameVolumes" | "kernelArguments" | "size" | "hasGrownDisk"
>;

/** Starts one child of a fork, here or on another node. The manifests of a fork's children differ only in variables. */
export type ChildLauncher = (plan: Plan, manifest: Manifest) => Promise<SandboxRow>;

/** What a sandbox's transitions need of the other nodes, if there are any. */
export interface Peers {
  /** Whether a sandbox that bears another node's id may be in that node's hands. */
  readonly isShared: boolean;
  /** Call it before starting a VM from a snapshot that another node may have taken. */
  prepareToStart(snapshotId: string): Promise<void>;
  childLauncher(parent: Manifest): ChildLauncher;
}
