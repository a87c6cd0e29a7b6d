/** A data directory whose database and `base` snapshot are already made, which saves each test file half a minute. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { ensureGuestAssets } from "../../vmm/assets/ensure.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { CACHE_DIR } from "./programs.ts";

const SEEDS_DIR = `${tmpdir()}/brood-test-seeds`;
const UNUSED_KEPT_MS = 30 * 60_000;

/** `prepare` runs a server once on an empty directory. */
export async function copySeed(dataDir, hypervisor, prepare) {
  await Deno.mkdir(SEEDS_DIR, { recursive: true, mode: 0o711 });
  const seed = `${SEEDS_DIR}/${await seedKey(hypervisor)}`;
  using lock = await Deno.open(`${seed}.lock`, { create: true, write: true });
  await lock.lock(true);
  if (!existsSync(seed)) {
    await pruneSeeds();
    await run(["rm", "-rf", `${seed}.new`]);
    await prepare(`${seed}.new`);
    await Deno.rename(`${seed}.new`, seed);
  }
  await Deno.utime(seed, new Date(), new Date());
  await run(["cp", "-a", ...["postgres", "node-id", "version"].map((name) => `${seed}/${name}`), dataDir]);
  await run(["cp", "-al", `${seed}/layers`, dataDir]).catch(() => run(["cp", "-a", `${seed}/layers`, dataDir]));
}

async function seedKey(hypervisor) {
  const sources = [
    "migrations/meta/_journal.json",
    "vmm/hypervisor/qemu/command-line.ts",
    "vmm/hypervisor/qemu/qemu.ts",
    "vmm/machines/machines.ts",
  ];
  const texts = await Promise.all(sources.map((path) => Deno.readTextFile(packageFile(path))));
  const inputs = [await ensureGuestAssets({ cacheDir: CACHE_DIR }), texts, hypervisor];
  return createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 12);
}

async function pruneSeeds() {
  for await (const { name, isDirectory } of Deno.readDir(SEEDS_DIR)) {
    const path = `${SEEDS_DIR}/${name}`;
    const usedMs = (await Deno.stat(path).catch(() => undefined))?.mtime.getTime();
    if (isDirectory && Date.now() - usedMs > UNUSED_KEPT_MS) await run(["rm", "-rf", path]);
  }
}
