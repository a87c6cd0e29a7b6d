import { sha256 } from "../vmm/sys/bytes.ts";
import { ifExists, writeDurably } from "../vmm/sys/files.ts";
import { CliError } from "./errors.ts";

const FORMAT_VERSION = "1";

/** A server's data directory, locked against every other server until this process ends. */
export class DataDir {
  private constructor(readonly path: string, private readonly lock: Deno.FsFile) {}

  static async open(requested: string): Promise<DataDir> {
    // Others may pass through, since PostgreSQL runs as a user of its own.
    await Deno.mkdir(requested, { recursive: true, mode: 0o711 });
    const path = await Deno.realPath(requested);
    const lock = await Deno.open(`${path}/lock`, { create: true, write: true, mode: 0o600 });
    if (!await lock.tryLock(true)) {
      lock.close();
      throw new CliError(`Another Brood server is using ${path}`, "Stop it, or choose another BROOD_DATA_DIR.");
    }
    const dir = new DataDir(path, lock);
    const version = await dir.kept("version", () => FORMAT_VERSION);
    if (version !== FORMAT_VERSION) {
      throw new CliError(`${path} has format ${version}, and this release reads ${FORMAT_VERSION}`, "Upgrade Brood.");
    }
    await Deno.chmod(path, (await Deno.stat(path)).mode! | 0o011);
    for (const name of ["layers", "writable", "blocks"]) {
      await Deno.mkdir(`${path}/${name}`, { recursive: true, mode: 0o700 });
    }
    return dir;
  }

  /** Names what the server makes on the host, so that servers with different directories can share one. */
  get instanceId(): string {
    return sha256(this.path).slice(0, 8);
  }

  /** A value that is made once and is the same ever after. Only root can read it. */
  async kept(name: string, make: () => string): Promise<string> {
    const stored = await ifExists(Deno.readTextFile(`${this.path}/${name}`));
    if (stored?.trim()) return stored.trim();
    const value = make();
    await writeDurably(`${this.path}/${name}`, `${value}\n`);
    return value;
  }

  [Symbol.dispose](): void {
    this.lock.close();
  }
}
