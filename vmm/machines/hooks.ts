/** One run of a sandbox's VM. A resume or a rollback begins another. */
export interface SandboxInstance {
  sandboxId: string;
  instanceId: string;
}

export interface StartingInstance extends SandboxInstance {
  isBoot: boolean;
  /** Valid for as long as this server runs. */
  namespacePath: string;
  /** Where the host reaches the guest. */
  address: string;
  /** As in the request to start. */
  params?: Record<string, unknown>;
}

/** Lets the operator's code act on a sandbox's network. VMs that are no sandbox call neither. */
export interface MachineHooks {
  /** The network is ready, and the guest has not run. Gives further kernel arguments. A failure fails the start. */
  beforeStart(instance: StartingInstance): Promise<string[]>;
  /** The VM has ended, and its network is still there. It follows every `beforeStart`, and never fails. */
  afterStop(instance: SandboxInstance): Promise<void>;
}
