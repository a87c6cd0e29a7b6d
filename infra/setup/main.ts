/** Set-up: all that needs the network. `bootstrap.mjs` runs it as `main.ts serving|testing [COMMAND...]`. */
import { parseArgs } from "node:util";
import { messageOf } from "../../vmm/errors.ts";
import { ensureLabImage } from "../lab/image.ts";
import { allFinished, Cache, cacheDirFromEnv, type Progress } from "./cache.ts";
import { ensureGuestAssets } from "./guest-assets.ts";
import { SERVING_PACKAGES, TESTING_PACKAGES } from "./packages.ts";
import { ensureSystemPackages } from "./system-packages.ts";
import { ensureTestPrograms } from "./test-programs.ts";

async function setUp(forTesting: boolean, cacheDir: string, progress: Progress): Promise<void> {
  await ensureSystemPackages({ ...SERVING_PACKAGES, ...forTesting ? TESTING_PACKAGES : {} }, progress);
  const cache = new Cache(cacheDir, progress);
  const jobs: Promise<unknown>[] = [ensureGuestAssets({ cacheDir, progress })];
  if (forTesting) jobs.push(ensureTestPrograms(cache, progress).then(() => ensureLabImage(cache)));
  await allFinished(jobs);
}

if (import.meta.main) {
  const [purpose, ...command] = Deno.args;
  // The server that follows may be told of another cache.
  const { values } = parseArgs({ args: command, options: { "cache-dir": { type: "string" } }, strict: false });
  const cacheDir = typeof values["cache-dir"] === "string" ? values["cache-dir"] : cacheDirFromEnv();
  const progress: Progress = (message) => console.error(`[setup ${Math.round(performance.now() / 1000)}s] ${message}`);
  try {
    await setUp(purpose === "testing", cacheDir, progress);
    if (command.length === 0) progress(`Ready. The cache is ${cacheDir}.`);
  } catch (error) {
    progress(`${messageOf(error)}\nWhat was finished is kept: run the same command again to resume.`);
    Deno.exit(1);
  }
}
