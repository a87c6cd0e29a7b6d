import { posix } from "node:path";
import { Refusal } from "./errors.ts";
import { KernelFile } from "./sys/kernel-file.ts";
import { O_CREAT, O_RDWR } from "./sys/libc.ts";
import { findUser, type User } from "./users.ts";
import type { GuestIdentity } from "./wire.ts";

/** In memory, so it never reaches a disk snapshot. */
const SAVED_PATH = "/dev/.envd-identity";

/** Who this guest is now. It is saved, so that an envd that init has restarted still asks for the token. */
export class Identity {
  readonly #saved = new KernelFile(SAVED_PATH, O_RDWR | O_CREAT);
  #current?: GuestIdentity;

  constructor() {
    const [line] = Deno.readTextFileSync(SAVED_PATH).split("\n");
    if (line) this.#current = JSON.parse(line);
  }

  get current(): GuestIdentity {
    if (!this.#current) throw new Refusal("unavailable", "the sandbox is still starting");
    return this.#current;
  }

  replace(identity: GuestIdentity): void {
    this.#current = identity;
    // Whatever a longer identity left after this line is ignored.
    this.#saved.write(`${JSON.stringify(identity)}\n`);
  }

  /** The sandbox's variables. */
  get env(): Record<string, string> {
    const { env, sandboxId, templateId } = this.current;
    return { ...env, E2B_SANDBOX: "true", E2B_SANDBOX_ID: sandboxId, E2B_TEMPLATE_ID: templateId };
  }

  caller(username: string | undefined): Caller {
    return new Caller(findUser(username || this.current.user), this.current.workdir);
  }
}

/** The user that a request acts for. */
export class Caller {
  constructor(readonly user: User, readonly workdir?: string) {}

  /** Makes a path absolute. Relative paths and `~` start at home; only the empty path means the workdir. */
  resolve(path: string): string {
    path ||= this.workdir ?? "";
    if (path.includes("\0")) throw new Refusal("invalid_argument", "a path cannot hold a NUL character");
    if (path === "~" || path.startsWith("~/")) path = `.${path.slice(1)}`;
    if (path.startsWith("~")) throw new Refusal("invalid_argument", `cannot expand another user's home: ${path}`);
    return posix.resolve("/", this.user.home, path);
  }
}
