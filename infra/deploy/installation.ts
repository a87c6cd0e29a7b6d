import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { ifExists, namesIn, writeDurably } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";

/** What the service runs: a release by its name, and the text of its settings file. */
export interface Deployment {
  release: string;
  settings: string;
}

/** Brood's files on a host. Each change is atomic, so a deploy that is cut short can simply be repeated. */
export class Installation {
  readonly homeDir: string;
  readonly settingsPath: string;

  constructor(private readonly rootDir = "") {
    this.homeDir = `${rootDir}/opt/brood`;
    this.settingsPath = `${rootDir}/etc/brood/brood.env`;
  }

  releaseDir(name: string): string {
    return `${this.homeDir}/releases/${name}`;
  }

  async addRelease(name: string, fromDir: string): Promise<void> {
    const partial = this.releaseDir(".partial");
    await run(["rm", "-rf", partial]);
    await Deno.mkdir(dirname(partial), { recursive: true });
    await run(["cp", "-R", `${fromDir}/.`, partial]);
    // Root runs these files, so nobody else may write to them.
    await run(["chmod", "-R", "a+rX,go-w", partial]);
    await run(["sync", "--file-system", partial]);
    await Deno.rename(partial, this.releaseDir(name));
  }

  /** What the service will run when it next starts. */
  async selected(): Promise<Partial<Deployment>> {
    const release = await Deno.readLink(`${this.homeDir}/current`).then(basename, () => undefined);
    return { release, settings: await ifExists(Deno.readTextFile(this.settingsPath)) };
  }

  async select({ release, settings }: Deployment): Promise<void> {
    const unit = await Deno.readTextFile(`${this.releaseDir(release)}/infra/deploy/brood.service`);
    await replaceFile(`${this.rootDir}/etc/systemd/system/brood.service`, unit, 0o644);
    await replaceFile(this.settingsPath, settings, 0o600);
    await replaceLink(`${this.homeDir}/current`, `releases/${release}`);
    await replaceLink(`${this.rootDir}/usr/local/bin/brood`, `${this.homeDir}/current/infra/package/brood`);
  }

  /** What a failed deploy goes back to. */
  async lastHealthy(): Promise<Deployment | undefined> {
    const text = await ifExists(Deno.readTextFile(`${this.homeDir}/last-healthy.json`));
    if (text === undefined) return undefined;
    const { release, settings } = JSON.parse(text);
    return existsSync(this.releaseDir(release)) ? { release, settings } : undefined;
  }

  markHealthy(deployment: Deployment): Promise<void> {
    return replaceFile(`${this.homeDir}/last-healthy.json`, JSON.stringify({ version: 1, ...deployment }), 0o600);
  }

  /** Removes other releases, but none that a process runs from: the storage daemon outlives its server. */
  async pruneReleases(keep: readonly string[]): Promise<string[]> {
    const names = await namesIn(this.releaseDir(""));
    const commandLines = await allCommandLines();
    const isInUse = (name: string) => commandLines.some((line) => line.includes(`/releases/${name}/`));
    const unused = names.filter((name) => !keep.includes(name) && !isInUse(name) && !name.startsWith("."));
    for (const name of unused) {
      // Half a release must never be taken for a whole one.
      await run(["rm", "-rf", this.releaseDir(".partial")]);
      await Deno.rename(this.releaseDir(name), this.releaseDir(".partial"));
      await run(["rm", "-rf", this.releaseDir(".partial")]);
    }
    return unused;
  }
}

export async function replaceFile(path: string, text: string, mode: number): Promise<void> {
  await Deno.mkdir(dirname(path), { recursive: true });
  await writeDurably(path, text, mode);
}

async function replaceLink(path: string, target: string): Promise<void> {
  await Deno.mkdir(dirname(path), { recursive: true });
  await Deno.remove(`${path}.new`).catch(() => {});
  await Deno.symlink(target, `${path}.new`);
  await Deno.rename(`${path}.new`, path);
}

async function allCommandLines(): Promise<string[]> {
  const pids = await namesIn("/proc", ({ name }) => /^\d+$/.test(name));
  return await Array.fromAsync(pids, (pid) => Deno.readTextFile(`/proc/${pid}/cmdline`).catch(() => ""));
}
