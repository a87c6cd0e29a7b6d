/** The filesystem RPCs. They run as root: the user decides only where home is and who owns what is made. */
import { posix } from "node:path";
import { Filesystem } from "../../openapi/generated/filesystem_pb.ts";
import { ignoreMissing, Refusal } from "../errors.ts";
import type { Identity } from "../identity.ts";
import { type Rpc, rpcRoutes } from "../rpc/connect.ts";
import { OwnerNames } from "../users.ts";
import { ensureDirectory, requireDirectory, walk } from "./directories.ts";
import { describeEntry } from "./entry.ts";
import { lstat, remove, rename } from "./fs.ts";
import { Watcher } from "./watcher.ts";

const MAX_LISTED_ENTRIES = 100_000;
const MAX_POLLED_WATCHERS = 128;

export function filesystemRoutes(identity: Identity): [string, Rpc][] {
  // These belong to no connection, so they last through a pause.
  const polled = new Map<string, Watcher>();

  function findWatcher(id: string): Watcher {
    const watcher = polled.get(id);
    if (!watcher) throw new Refusal("not_found", `watcher with id ${id} not found`);
    return watcher;
  }

  return rpcRoutes(Filesystem, {
    async stat({ path }, { username }) {
      return { entry: await describeEntry(identity.caller(username).resolve(path), new OwnerNames()) };
    },

    async listDir({ path, depth }, { username }) {
      const root = identity.caller(username).resolve(path);
      await requireDirectory(root);
      const names = new OwnerNames();
      const entries = [];
      for await (const found of walk(root, depth)) {
        if (entries.length === MAX_LISTED_ENTRIES) {
          throw new Refusal(
            "invalid_argument",
            `'${root}' holds more than ${MAX_LISTED_ENTRIES} entries at that depth`,
          );
        }
        const entry = await describeEntry(found.path, names).catch(ignoreMissing);
        if (entry) entries.push(entry);
      }
      return { entries };
    },

    async makeDir({ path }, { username }) {
      const caller = identity.caller(username);
      const directory = caller.resolve(path);
      if (!await ensureDirectory(directory, caller.user)) {
        throw new Refusal("already_exists", `directory '${directory}' already exists`);
      }
      return { entry: await describeEntry(directory, new OwnerNames()) };
    },

    async move({ source, destination }, { username }) {
      const caller = identity.caller(username);
      const [from, to] = [caller.resolve(source), caller.resolve(destination)];
      // A missing source must fail before any directory is made.
      await lstat(from);
      await ensureDirectory(posix.dirname(to), caller.user);
      await rename(from, to);
      return { entry: await describeEntry(to, new OwnerNames()) };
    },

    async remove({ path }, { username }) {
      await remove(identity.caller(username).resolve(path));
      return {};
    },

    async watchDir(request, { username }, stream) {
      using watcher = await Watcher.open(identity.caller(username).resolve(request.path), request);
      watcher.onChange = stream.wake;
      await stream.send({ start: {} });
      while (true) {
        const events = watcher.take();
        for (const event of events) await stream.send({ filesystem: event });
        if (events.length === 0) await stream.idle({ keepalive: {} });
      }
    },

    async createWatcher(request, { username }) {
      if (polled.size >= MAX_POLLED_WATCHERS) {
        throw new Refusal("resource_exhausted", `${MAX_POLLED_WATCHERS} watchers exist already: stop some`);
      }
      const watcherId = crypto.randomUUID();
      polled.set(watcherId, await Watcher.open(identity.caller(username).resolve(request.path), request));
      return { watcherId };
    },

    getWatcherEvents: ({ watcherId }) => ({ events: findWatcher(watcherId).take() }),

    removeWatcher({ watcherId }) {
      findWatcher(watcherId)[Symbol.dispose]();
      polled.delete(watcherId);
      return {};
    },
  });
}
