import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../assets/cache.ts";
import { fileServerPrograms } from "../assets/file-server.ts";
import { killIfAlive } from "../jails/cgroup.ts";
import { spawnDetached } from "../jails/spawn.ts";
import type { VolumeAccess } from "../network/volume-gate.ts";
import { VmmError } from "../sys/errors.ts";
import { ifExists, namesIn } from "../sys/files.ts";
import { whenExited } from "../sys/kernel-events.ts";
import { KeyedLock } from "../sys/keyed-lock.ts";
import { packageFile } from "../sys/package-files.ts";

const START_TIMEOUT_MS = 120_000;
const START_POLL_MS = 20;
/** NFS clients hang up after five idle minutes, and call again when they need to. So stopping a server harms nobody. */
const IDLE_MS = 300_000;
/** `$0` is the log. */
const LAUNCHER = `exec </dev/null >"$0" 2>&1; exec unshare --mount --net --ipc --pid --fork "$@"`;

export interface FileServer {
  /** The volume's files, as this process sees them. No symbolic link below it is followed. */
  root: string;
  socketFor(access: VolumeAccess): string;
}

interface Running extends FileServer {
  pid: number;
  exited: Promise<void>;
  usedAtMs: number;
}

/**
 * An NFS server for each shared volume that is in use. Each has a filesystem to itself, so a handle that a guest makes
 * up leads nowhere else. Like VMs they are detached, and outlive this process.
 */
export class FileServers {
  readonly #running = new Map<string, Running>();
  readonly #locks = new KeyedLock();

  private constructor(private readonly dir: string, private readonly cache: Cache) {}

  /** Adopts those that an earlier server left. */
  static async open(runDir: string, cacheDir: string): Promise<FileServers> {
    const servers = new FileServers(`${runDir}/volumes`, new Cache(cacheDir));
    for (const id of await namesIn(servers.dir)) await servers.#adopt(id);
    return servers;
  }

  get ids(): string[] {
    return [...this.#running.keys()];
  }

  find(id: string): FileServer | undefined {
    const server = this.#running.get(id);
    if (server) server.usedAtMs = Date.now();
    return server;
  }

  ensure(id: string, imagePath: string): Promise<FileServer> {
    return this.#locks.run(id, async () => this.find(id) ?? await this.#start(id, imagePath));
  }

  /** The filesystem is unmounted as its last process ends. */
  end(id: string): Promise<void> {
    return this.#locks.run(id, async () => {
      const server = this.#running.get(id);
      if (server) killIfAlive(server.pid);
      await server?.exited;
      await ifExists(Deno.remove(`${this.dir}/${id}`, { recursive: true }));
    });
  }

  async endIdle(): Promise<void> {
    for (const [id, server] of this.#running) {
      const sockets = await ifExists(Deno.readTextFile(`/proc/${server.pid}/net/tcp`)) ?? "";
      // State 01 is an established connection.
      if (/^ *\d+: \S+ \S+ 01 /m.test(sockets)) server.usedAtMs = Date.now();
      else if (Date.now() - server.usedAtMs > IDLE_MS) await this.end(id);
    }
  }

  detach(): void {}

  async stop(): Promise<void> {
    await Promise.all(this.ids.map((id) => this.end(id)));
  }

  async #start(id: string, imagePath: string): Promise<FileServer> {
    const home = `${this.dir}/${id}`;
    // An earlier server may have died while this one was starting.
    const late = await this.#adopt(id);
    if (late) return late;
    if (!await ifExists(Deno.stat(imagePath))) throw new VmmError("damaged", `The file of the volume ${id} is missing`);
    const programs = await this.cache.ensure(fileServerPrograms());
    for (const name of ["root", "sockets"]) await Deno.mkdir(`${home}/${name}`, { recursive: true, mode: 0o700 });
    await ifExists(Deno.remove(`${home}/sockets/pid`));
    const script = [packageFile("vmm/volumes/serve-volume"), imagePath, programs, home, id];
    const pid = spawnDetached(["/bin/sh", "-c", LAUNCHER, `${home}/log`, ...script], [`PATH=${Deno.env.get("PATH")}`]);
    let hasExited = false;
    whenExited(pid).then(() => hasExited = true);
    for (const deadlineMs = Date.now() + START_TIMEOUT_MS; !hasExited && Date.now() < deadlineMs;) {
      const server = await this.#adopt(id);
      if (server) return server;
      await sleep(START_POLL_MS);
    }
    const children = await ifExists(Deno.readTextFile(`/proc/${pid}/task/${pid}/children`));
    if (!hasExited && children) killIfAlive(parseInt(children));
    const cause = new Error((await Deno.readTextFile(`${home}/log`)).slice(-1000));
    throw new VmmError("unavailable", "The volume's file server did not start. The server's log says why.", { cause });
  }

  /** Only the volume's own server has a directory of that name at its root, whoever else may have its pid by now. */
  async #adopt(id: string): Promise<FileServer | undefined> {
    const sockets = `${this.dir}/${id}/sockets`;
    const pid = Number(await ifExists(Deno.readTextFile(`${sockets}/pid`)));
    const root = `/proc/${pid}/root/${id}`;
    if (!await Deno.stat(root).catch(() => undefined)) return undefined;
    const exited = whenExited(pid).then(() => void this.#running.delete(id));
    this.#running.set(id, { pid, root, exited, usedAtMs: Date.now(), socketFor: (access) => `${sockets}/${access}` });
    return this.find(id);
  }
}
