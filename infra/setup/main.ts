/** Set-up: all that needs the network. Usage: `main.ts packages|serving|testing [COMMAND THAT FOLLOWS...]`. */
import { parseArgs } from "node:util";
import { messageOf } from "../../vmm/errors.ts";
import { ensureLabImage } from "../lab/image.ts";
import { allFinished, Cache, DEFAULT_CACHE_DIR, type Progress } from "./cache.ts";
import { SERVING_PACKAGES, TESTING_PACKAGES } from "./packages.ts";
import { fillCacheForServing } from "./serving.ts";
import { ensureSystemPackages } from "./system-packages.ts";
import { ensureTestPrograms } from "./test-programs.ts";

/** The server's flags that matter here, with the setting of each. */
const FLAGS = { "cache-dir": "BROOD_CACHE_DIR", "hypervisor": "BROOD_HYPERVISOR", "firecracker": "BROOD_FIRECRACKER" };

async function setUp(purpose: string, settings: Record<string, string>, progress: Progress): Promise<void> {
  await ensureSystemPackages({ ...SERVING_PACKAGES, ...purpose === "testing" ? TESTING_PACKAGES : {} }, progress);
  if (purpose === "packages") return;
  const cache = new Cache(settings.BROOD_CACHE_DIR || DEFAULT_CACHE_DIR, progress);
  const jobs: Promise<unknown>[] = [fillCacheForServing(cache.dir, settings, progress)];
  if (purpose === "testing") jobs.push(ensureTestPrograms(cache, progress).then(() => ensureLabImage(cache)));
  await allFinished(jobs);
}

function settingsOf(command: string[]): Record<string, string> {
  const options = Object.fromEntries(Object.keys(FLAGS).map((flag) => [flag, { type: "string" as const }]));
  const { values } = parseArgs({ args: command, options, strict: false });
  const given = Object.entries(FLAGS).filter(([flag]) => typeof values[flag] === "string");
  return { ...Deno.env.toObject(), ...Object.fromEntries(given.map(([flag, name]) => [name, String(values[flag])])) };
}

if (import.meta.main) {
  const [purpose, ...command] = Deno.args;
  const progress: Progress = (message) => console.error(`[setup ${Math.round(performance.now() / 1000)}s] ${message}`);
  try {
    await setUp(purpose, settingsOf(command), progress);
    if (command.length === 0) progress("Ready");
  } catch (error) {
    progress(`${messageOf(error)}\nWhat was finished is kept: run the same command again to resume.`);
    Deno.exit(1);
  }
}
