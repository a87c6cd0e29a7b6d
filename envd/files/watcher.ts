import { posix } from "node:path";
import type { EventTypeJson, FilesystemEventJson } from "../../openapi/generated/filesystem_pb.ts";
import { asRefusal, errnoName, ignoreMissing, Refusal } from "../errors.ts";
import { Descriptor } from "../sys/descriptor.ts";
import { checked, libc, O_CLOEXEC, O_NONBLOCK } from "../sys/libc.ts";
import { OwnerNames } from "../users.ts";
import { requireDirectory, walk } from "./directories.ts";
import { describeEntry } from "./entry.ts";
import { filesystemOf } from "./filesystem-info.ts";
import { cPath, pathText } from "./names.ts";

const IN_MODIFY = 0x2;
const IN_ATTRIB = 0x4;
const IN_MOVED_FROM = 0x40;
const IN_MOVED_TO = 0x80;
const IN_CREATE = 0x100;
const IN_DELETE = 0x200;
const IN_DELETE_SELF = 0x400;
const IN_MOVE_SELF = 0x800;
const IN_UNMOUNT = 0x2000;
const IN_Q_OVERFLOW = 0x4000;
const IN_IGNORED = 0x8000;
const IN_ISDIR = 0x4000_0000;
/** A `struct inotify_event` is a watch, a mask, a cookie and a length, then a name padded with NULs. */
const EVENT_HEAD_BYTES = 16;

const EVENT_TYPES: [mask: number, EventTypeJson][] = [
  [IN_CREATE | IN_MOVED_TO, "EVENT_TYPE_CREATE"],
  [IN_MODIFY, "EVENT_TYPE_WRITE"],
  [IN_DELETE | IN_DELETE_SELF, "EVENT_TYPE_REMOVE"],
  [IN_MOVED_FROM | IN_MOVE_SELF, "EVENT_TYPE_RENAME"],
  [IN_ATTRIB, "EVENT_TYPE_CHMOD"],
];
const MAX_QUEUED_EVENTS = 16_384;

export interface WatchOptions {
  recursive: boolean;
  includeEntry: boolean;
  allowNetworkMounts: boolean;
}

/** Queues the changes in a directory. Rather than lose some in silence, it fails. */
export class Watcher implements Disposable {
  readonly #inotify = new Descriptor(checked("start a watch", libc().inotify_init1(O_NONBLOCK | O_CLOEXEC)));
  /** Absolute paths by watch descriptor. */
  readonly #directories = new Map<number, string>();
  /** A directory that the last event moved away. The next one tells whether it is still in the tree. */
  #departure?: { cookie: number; path: string };
  #queue: FilesystemEventJson[] = [];
  #failure?: Refusal;
  onChange?: () => void;

  private constructor(private readonly root: string, private readonly options: WatchOptions) {}

  /** Resolves once the watch is armed. */
  static async open(root: string, options: WatchOptions): Promise<Watcher> {
    await requireDirectory(root);
    if (!options.allowNetworkMounts && filesystemOf(root).isNetwork) {
      throw new Refusal("invalid_argument", `path '${root}' is on a network mount, whose changes may go unseen`);
    }
    using undo = new DisposableStack();
    const watcher = undo.use(new Watcher(root, options));
    await watcher.#watchTree(root, { reportsContents: false });
    undo.move();
    watcher.#run();
    return watcher;
  }

  /** Empties the queue. Once it is empty, throws whatever ended the watch. */
  take(): FilesystemEventJson[] {
    const events = this.#queue;
    if (events.length === 0 && this.#failure) throw this.#failure;
    this.#queue = [];
    return events;
  }

  async #run(): Promise<void> {
    try {
      for (let batch; (batch = await this.#inotify.read());) {
        const view = new DataView(batch.buffer);
        for (let offset = 0; offset < batch.length;) {
          const end = offset + EVENT_HEAD_BYTES + view.getUint32(offset + 12, true);
          const [name] = pathText(batch.subarray(offset + EVENT_HEAD_BYTES, end)).split("\0", 1);
          const [watch, mask, cookie] = [0, 4, 8].map((at) => view.getInt32(offset + at, true));
          await this.#handle(watch, mask, cookie, name);
          offset = end;
        }
      }
    } catch (error) {
      this.#failure = asRefusal(error);
      this.#inotify.close();
      this.onChange?.();
    }
  }

  async #handle(watch: number, mask: number, cookie: number, name: string): Promise<void> {
    if (mask & IN_Q_OVERFLOW) throw overflow();
    if (mask & IN_UNMOUNT) throw new Refusal("failed_precondition", "the watch ended: a filesystem was unmounted");
    if (this.#departure) {
      const parent = cookie === this.#departure.cookie ? this.#directories.get(watch) : undefined;
      this.#moveTree(this.#departure.path, parent && posix.join(parent, name));
      this.#departure = undefined;
    }
    const directory = this.#directories.get(watch);
    if (mask & IN_IGNORED) this.#directories.delete(watch);
    const type = EVENT_TYPES.find(([bits]) => mask & bits)?.[1];
    // What happens to an inner directory itself is reported by its parent.
    if (!directory || !type || (name === "" && directory !== this.root)) return;
    const path = posix.join(directory, name);
    await this.#report(path, type);
    if (!this.options.recursive || !(mask & IN_ISDIR)) return;
    if (mask & IN_MOVED_FROM) this.#departure = { cookie, path };
    if (mask & (IN_CREATE | IN_MOVED_TO)) await this.#watchTree(path, { reportsContents: true });
  }

  async #report(path: string, type: EventTypeJson): Promise<void> {
    if (this.#queue.length >= MAX_QUEUED_EVENTS) throw overflow();
    const hasEntry = this.options.includeEntry && type !== "EVENT_TYPE_REMOVE" && type !== "EVENT_TYPE_RENAME";
    const entry = hasEntry ? await describeEntry(path, new OwnerNames()).catch(ignoreMissing) : undefined;
    this.#queue.push({ name: posix.relative(this.root, path) || ".", type, entry });
    this.onChange?.();
  }

  /** A directory that is new to the watch may have been filled before it was armed, so its contents are reported. */
  async #watchTree(directory: string, { reportsContents }: { reportsContents: boolean }): Promise<void> {
    const added = new Set(this.#watch(directory) ? [directory] : []);
    if (!this.options.recursive) return;
    for await (const { path, isDirectory } of walk(directory, Infinity)) {
      if (isDirectory && this.#watch(path)) added.add(path);
      if (reportsContents && added.has(posix.dirname(path))) await this.#report(path, "EVENT_TYPE_CREATE");
    }
  }

  /** Says whether the directory is new to the watch. */
  #watch(directory: string): boolean {
    const mask = EVENT_TYPES.reduce((all, [bits]) => all | bits, 0);
    try {
      const watch = libc().inotify_add_watch(this.#inotify.fd, cPath(directory), mask);
      const isNew = !this.#directories.has(checked(`watch '${directory}'`, watch));
      this.#directories.set(watch, directory);
      return isNew;
    } catch (error) {
      if (errnoName(error) === "ENOSPC") throw new Refusal("resource_exhausted", "too many directories are watched");
      ignoreMissing(error);
      return false;
    }
  }

  /** Without `to`, the tree has left the watch. */
  #moveTree(from: string, to: string | undefined): void {
    for (const [watch, directory] of this.#directories) {
      if (!`${directory}/`.startsWith(`${from}/`)) continue;
      if (to) {
        this.#directories.set(watch, to + directory.slice(from.length));
      } else {
        libc().inotify_rm_watch(this.#inotify.fd, watch);
        this.#directories.delete(watch);
      }
    }
  }

  [Symbol.dispose](): void {
    this.#inotify.close();
  }
}

function overflow(): Refusal {
  return new Refusal("resource_exhausted", `the watch ended: more than ${MAX_QUEUED_EVENTS} events went unread`);
}
