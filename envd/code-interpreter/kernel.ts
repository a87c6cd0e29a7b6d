import type { Emit } from "./protocol.ts";

/** Null removes a variable. */
export type EnvironmentChanges = Record<string, string | null>;

/** A process that runs code in one language and keeps its state. Calls must not overlap, `interrupt` aside. */
export interface Kernel {
  readonly process: KernelProcess;
  /** Resolves once the kernel takes code. */
  readonly ready: Promise<void>;
  execute(code: string, emit: Emit): Promise<void>;
  changeEnvironment(changes: EnvironmentChanges): Promise<void>;
  /** Called before a user's first code, in a kernel that may have been started before the sandbox existed. */
  personalise(): Promise<void>;
  interrupt(): void;
}

export class KernelEnded extends Error {
  override name = "KernelEnded";
}

/** A kernel's process, in a session of its own, with a private directory that lasts as long as it does. */
export class KernelProcess {
  readonly child: Deno.ChildProcess;
  /** Aborts with a `KernelEnded`. */
  readonly ended: AbortSignal;
  #input?: WritableStreamDefaultWriter<Uint8Array>;

  constructor(command: readonly string[], readonly dir: string, options: Deno.CommandOptions) {
    // A kernel without its server could never be reached again.
    const args = ["--pdeathsig=KILL", "setsid", ...command];
    this.child = new Deno.Command("setpriv", { ...options, args }).spawn();
    const controller = new AbortController();
    this.ended = controller.signal;
    this.child.status.then(({ code, signal }) => {
      const how = signal ? `was ended by ${signal}` : `exited with status ${code}`;
      controller.abort(new KernelEnded(`The interpreter ${how}. Its state is lost; the next execution starts afresh.`));
      return Deno.remove(dir, { recursive: true }).catch(() => {});
    });
  }

  /** Settles as `work` does, or rejects as soon as the process has ended. */
  whileAlive<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const onEnd = () => reject(this.ended.reason);
      if (this.ended.aborted) onEnd();
      this.ended.addEventListener("abort", onEnd);
      work.then(resolve, reject).finally(() => this.ended.removeEventListener("abort", onEnd));
    });
  }

  /** A write fails only if the kernel has gone, which `ended` reports. */
  type(text: string): void {
    (this.#input ??= this.child.stdin.getWriter()).write(new TextEncoder().encode(text)).catch(() => {});
  }

  /** Reaches its whole session, since `timeout` and the like leave their parent's process group. */
  signalAll(signal: Deno.Signal, { sparesKernel = false } = {}): void {
    if (this.ended.aborted) return;
    // First, so that it starts no more.
    if (!sparesKernel) this.child.kill(signal);
    for (const { name } of Deno.readDirSync("/proc")) {
      if (!(Number(name) > 0) || Number(name) === this.child.pid) continue;
      try {
        const stat = Deno.readTextFileSync(`/proc/${name}/stat`);
        const [_state, _parent, _group, session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
        if (Number(session) === this.child.pid) Deno.kill(Number(name), signal);
      } catch {
        // It has just ended.
      }
    }
  }
}
