import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../sys/errors.ts";
import { ifExists, namesIn, syncPath, writeDurably } from "../../sys/files.ts";
import { run } from "../../sys/run.ts";
import type { Release } from "../hypervisor.ts";
import { isAtLeast } from "../version.ts";

/** The first that can be told to track dirty pages at a restore as this driver does. */
const OLDEST_VERSION = "1.13";

export type { Release };

export interface ReleaseSearch {
  /** The operator's choice. */
  firecrackerPath?: string;
  cacheDir: string;
}

/** Where set-up puts the release that it downloads. */
export function downloadedReleaseDir(cacheDir: string): string {
  return join(cacheDir, "firecracker");
}

/** The operator's Firecracker, else set-up's, else that on PATH. One that is there but unfit is an error. */
export async function findRelease({ firecrackerPath, cacheDir }: ReleaseSearch): Promise<Release | undefined> {
  const dirs = [downloadedReleaseDir(cacheDir), ...(Deno.env.get("PATH") ?? "").split(":").filter(Boolean)];
  const path = firecrackerPath ?? dirs.map((dir) => join(dir, "firecracker")).find(existsSync);
  return path === undefined ? undefined : await inspectRelease(path);
}

export async function inspectRelease(firecrackerPath: string): Promise<Release> {
  const version = await versionOf(firecrackerPath);
  if (!isAtLeast(version, OLDEST_VERSION)) {
    throw new Error(`Brood needs Firecracker ${OLDEST_VERSION} or later, and ${firecrackerPath} is ${version}`);
  }
  // The makers' archive has names such as firecracker-v1.16.1-x86_64 and jailer-v1.16.1-x86_64.
  const jailerPath = join(dirname(firecrackerPath), basename(firecrackerPath).replace(/^(firecracker|.*$)/, "jailer"));
  const jailerVersion = await versionOf(jailerPath);
  if (jailerVersion !== version) {
    throw new Error(`${jailerPath} is version ${jailerVersion}, but the Firecracker beside it is ${version}`);
  }
  return { version, firecrackerPath, jailerPath };
}

/**
 * Copies a release into `dir`, beside those that came before it, and returns them all by version.
 * A snapshot is only sure to load in the release that took it, so none is ever removed.
 */
export async function keepRelease(dir: string, release: Release): Promise<Map<string, Release>> {
  const kept = releaseIn(dir, release.version);
  await Deno.mkdir(join(dir, release.version), { recursive: true });
  await installProgram(kept.jailerPath, await Deno.readFile(release.jailerPath));
  await installProgram(kept.firecrackerPath, await Deno.readFile(release.firecrackerPath));
  await syncPath(dir);
  const releases = (await namesIn(dir, (entry) => entry.isDirectory)).map((version) => releaseIn(dir, version));
  const whole = releases.filter((each) => existsSync(each.firecrackerPath) && existsSync(each.jailerPath));
  return new Map(whole.map((each) => [each.version, each]));
}

/** Durable and atomic. Processes that run the former file are not disturbed. */
export async function installProgram(path: string, content: Uint8Array): Promise<void> {
  const installed = await ifExists(Deno.readFile(path));
  if (!installed || Buffer.compare(installed, content) !== 0) await writeDurably(path, content, 0o755);
}

function releaseIn(dir: string, version: string): Release {
  return { version, firecrackerPath: join(dir, version, "firecracker"), jailerPath: join(dir, version, "jailer") };
}

async function versionOf(program: string): Promise<string> {
  const banner = await run([program, "--version"], { signal: AbortSignal.timeout(30_000) }).catch((cause) => {
    throw new Error(`Cannot run ${program}: ${messageOf(cause)}`, { cause });
  });
  const version = /^(?:Firecracker|Jailer) v(\d+\.\d+\.\d+[\w.-]*)$/m.exec(banner)?.[1];
  if (!version) throw new Error(`${program} is neither Firecracker nor its jailer`);
  return version;
}
