import { join } from "node:path";
import {
  downloadedReleaseDir,
  findRelease,
  inspectRelease,
  installProgram,
} from "../hypervisor/firecracker/releases.ts";
import { whyNoHardwareKvm } from "../hypervisor/kvm.ts";
import { readAll, sha256 } from "../sys/bytes.ts";
import { messageOf } from "../sys/errors.ts";
import { run } from "../sys/run.ts";
import { type Progress } from "./cache.ts";

export const FIRECRACKER_VERSION = "1.16.1";
const RELEASES_URL = "https://github.com/firecracker-microvm/firecracker/releases/download";

const MAX_DOWNLOAD_BYTES = 128 << 20;
const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

/** Downloads Firecracker if this host can run it and has none of its own. Without it, Brood still runs on QEMU. */
export async function ensureFirecracker(cacheDir: string, progress: Progress): Promise<void> {
  if (await whyNoHardwareKvm()) return;
  const present = await findRelease({ cacheDir }).catch(() => undefined);
  const isOurs = present?.firecrackerPath.startsWith(downloadedReleaseDir(cacheDir));
  if (present && (!isOurs || present.version === FIRECRACKER_VERSION)) return;
  progress(`Downloading Firecracker ${FIRECRACKER_VERSION}`);
  await downloadFirecracker(cacheDir);
}

/** Installs the makers' release, once it matches the checksum published beside it. */
export async function downloadFirecracker(cacheDir: string, releasesUrl = RELEASES_URL): Promise<void> {
  const suffix = `v${FIRECRACKER_VERSION}-x86_64`;
  const url = `${releasesUrl}/v${FIRECRACKER_VERSION}/firecracker-${suffix}.tgz`;
  const published = new TextDecoder().decode(await download(`${url}.sha256.txt`)).match(/^[0-9a-f]{64}\b/)?.[0];
  if (!published) throw new Error(`${url}.sha256.txt holds no checksum`);
  const archive = await download(url);
  if (sha256(archive) !== published) {
    throw new Error(`${url} has the SHA-256 ${sha256(archive)}, but its makers published ${published}`);
  }

  const dir = downloadedReleaseDir(cacheDir);
  await Deno.mkdir(dir, { recursive: true });
  using lock = await Deno.open(join(dir, ".lock"), { create: true, write: true });
  await lock.lock(true);
  const unpacked = await Deno.makeTempDir({ dir });
  try {
    const members = ["firecracker", "jailer"].map((name) => `release-${suffix}/${name}-${suffix}`);
    await run(["tar", "--extract", "--gzip", "--no-same-owner", ...members], { cwd: unpacked, input: archive });
    const release = await inspectRelease(join(unpacked, members[0]));
    await installProgram(join(dir, "jailer"), await Deno.readFile(release.jailerPath));
    await installProgram(join(dir, "firecracker"), await Deno.readFile(release.firecrackerPath));
  } finally {
    await Deno.remove(unpacked, { recursive: true });
  }
}

async function download(url: string): Promise<Uint8Array> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    if (!response.ok) {
      await response.body?.cancel();
      throw new Error(`the server answered ${response.status}`);
    }
    return await readAll(response.body!, MAX_DOWNLOAD_BYTES, "the file");
  } catch (cause) {
    const remedy = "Or install Firecracker and its jailer yourself, and set BROOD_FIRECRACKER";
    throw new Error(`Cannot download ${url}: ${messageOf(cause)}. Try again. ${remedy}.`, { cause });
  }
}
