import { ifExists } from "../../sys/files.ts";
import { settleAll } from "../../sys/settle.ts";
import type { Jail } from "../hypervisor.ts";
import { copyIfBlockDevice } from "../jailed.ts";
import { bindMount, unmount } from "./bind-mount.ts";

/** The file name of the program that the jailer runs, from which it derives the chroot's path. */
export const LAUNCHER_NAME = "brood-launcher";
/** The jailer's id for the VM, also part of that path. The jail's directory is already unique. */
export const JAILER_ID = "vm";

/**
 * The directory that is Firecracker's root. Once a guest has run, whatever is in it may be a trap, so all that the
 * server reads or connects to has its real name outside, in the jail's directory, which Firecracker cannot reach.
 */
export class Chroot {
  readonly root: string;
  #unmounting: Promise<unknown> = Promise.resolve();

  constructor(private readonly jail: Jail) {
    this.root = `${jail.dir}/${LAUNCHER_NAME}/${JAILER_ID}/root`;
  }

  create(): void {
    Deno.mkdirSync(this.root, { recursive: true, mode: 0o700 });
  }

  /** The trustworthy path of a file that is known inside as `name`. */
  outside(name: string): string {
    return this.jail.dir + name;
  }

  /**
   * Makes host files visible inside, keyed by their names there, while `open` runs. They keep their inodes, and so
   * their page cache. Mounts are taken away again, since each one on the host slows every later start.
   * That makes the kernel wait, so after a success only `unmounted` waits for it.
   * `writable` names those that are this VM's alone.
   */
  async whileMounted(
    files: Record<string, string>,
    open: () => Promise<void>,
    writable: readonly string[] = [],
  ): Promise<void> {
    const mounted: string[] = [];
    try {
      await settleAll(
        Object.entries(files).map(async ([name, source]) => {
          if (copyIfBlockDevice(source, this.root + name, this.jail.uid)) return;
          await bindMount(source, this.root + name, writable.includes(name) ? "writable" : "read-only");
          mounted.push(this.root + name);
        }),
      );
      await open();
    } catch (error) {
      await settleAll(mounted.map(unmount));
      throw error;
    }
    // A mount that stays is removed with the jail.
    this.#unmounting = Promise.allSettled([this.#unmounting, ...mounted.map(unmount)]);
  }

  async unmounted(): Promise<void> {
    await this.#unmounting;
  }

  /** Gives the jail a file of its own. For use before any guest has run. */
  write(name: string, content: Uint8Array): void {
    Deno.writeFileSync(this.root + name, content, { createNew: true, mode: 0o600 });
    Deno.chownSync(this.root + name, this.jail.uid, this.jail.uid);
  }

  /** Lets Firecracker write to the files `outside(name)` while `write` runs. Those that exist keep their content. */
  async receive(names: readonly string[], write: () => Promise<void>): Promise<void> {
    const unlink = (name: string): Promise<void> => ifExists(Deno.remove(this.root + name));
    await settleAll(names.map(unlink));
    try {
      for (const name of names) {
        Deno.openSync(this.outside(name), { create: true, write: true, mode: 0o600 }).close();
        Deno.chownSync(this.outside(name), this.jail.uid, this.jail.uid);
        Deno.linkSync(this.outside(name), this.root + name);
      }
      await write();
    } finally {
      await settleAll(names.map(unlink));
    }
  }
}
