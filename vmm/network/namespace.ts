import { checked, cString, libcFunctions } from "../sys/libc.ts";
import { run } from "../sys/run.ts";

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  unshare: { parameters: ["i32"], result: "i32" },
  setns: { parameters: ["i32", "i32"], result: "i32" },
});

const CLONE_NEWNET = 0x4000_0000;
const O_RDONLY_CLOEXEC = 0o2000000;
const OWN_NAMESPACE = "/proc/thread-self/ns/net";

function openNamespace(path: string): number {
  return checked(`open ${path}`, libc().open(cString(path), O_RDONLY_CLOEXEC));
}

/** Runs `action`, which moves this thread to another namespace, and brings the thread back. */
function andReturn<T>(action: () => T): T {
  const home = openNamespace(OWN_NAMESPACE);
  try {
    return action();
  } finally {
    checked("return to the host's network namespace", libc().setns(home, CLONE_NEWNET));
    libc().close(home);
  }
}

/** A network namespace, held by a descriptor. The kernel removes it, links and all, when its last holder lets go. */
export class NetworkNamespace implements Disposable {
  #fd: number | undefined;

  private constructor(fd: number) {
    this.#fd = fd;
  }

  static create(): NetworkNamespace {
    return andReturn(() => {
      checked("create a network namespace", libc().unshare(CLONE_NEWNET));
      return new NetworkNamespace(openNamespace(OWN_NAMESPACE));
    });
  }

  static ofProcess(pid: number): NetworkNamespace {
    const path = `/proc/${pid}/ns/net`;
    if (Deno.readLinkSync(path) === Deno.readLinkSync(OWN_NAMESPACE)) {
      throw new Error(`Process ${pid} has no network namespace of its own`);
    }
    return new NetworkNamespace(openNamespace(path));
  }

  get path(): string {
    return `/proc/${Deno.pid}/fd/${this.fd}`;
  }

  /**
   * Runs `action` with this thread inside. It must be synchronous and start no thread, which would stay there.
   * A socket that it opens belongs to the namespace for life.
   */
  enter<T>(action: () => T): T {
    return andReturn(() => {
      checked("enter a network namespace", libc().setns(this.fd, CLONE_NEWNET));
      return action();
    });
  }

  /** Runs a program inside. Keep the namespace open until it ends. */
  run(command: readonly string[], input?: string, signal?: AbortSignal): Promise<string> {
    return run(["nsenter", `--net=${this.path}`, ...command], { input, signal });
  }

  [Symbol.dispose](): void {
    if (this.#fd !== undefined) libc().close(this.#fd);
    this.#fd = undefined;
  }

  get fd(): number {
    if (this.#fd === undefined) throw new Error("The network namespace was released");
    return this.#fd;
  }
}
