/** Set-up: all that needs the network. Usage: `main.ts image|serving|testing|soaking [COMMAND THAT FOLLOWS...]`. */
import { parseArgs } from "node:util";
import { flagFor, readSettings, settingNames } from "../../cli/read-settings.ts";
import type { Settings } from "../../cli/settings.ts";
import { Cache, type Progress } from "../../vmm/assets/cache.ts";
import { downloadFirecracker } from "../../vmm/assets/firecracker.ts";
import { SERVING_PACKAGES } from "../../vmm/assets/packages.ts";
import { BUILDER } from "../../vmm/assets/recipes/builder.ts";
import { CODE_INTERPRETER } from "../../vmm/assets/recipes/code-interpreter.ts";
import type { DiskRecipe } from "../../vmm/assets/recipes/recipe.ts";
import { fillCacheForServing } from "../../vmm/assets/serving.ts";
import { ensureSystemPackages, isPresent } from "../../vmm/assets/system-packages.ts";
import { BUILT_IN_TEMPLATES, templateDisk } from "../../vmm/assets/templates.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { settleAll } from "../../vmm/sys/settle.ts";
import { ensureLabImage } from "../lab/image.ts";
import { ensureTestPrograms, harborEnvironment, TESTING_PACKAGES } from "./test-programs.ts";

/** Beside `base`. A server makes the others when it wants them, which it cannot do in a test, having no network. */
const DISKS: Record<string, readonly DiskRecipe[]> = {
  image: [CODE_INTERPRETER, BUILDER],
  testing: [CODE_INTERPRETER, BUILDER],
  soaking: [...BUILT_IN_TEMPLATES, BUILDER],
};

async function setUp(purpose: string, settings: Settings, progress: Progress): Promise<void> {
  const isForTests = purpose === "testing" || purpose === "soaking";
  await ensureSystemPackages({ ...SERVING_PACKAGES, ...isForTests ? TESTING_PACKAGES : {} }, progress);
  // The machine that builds the image need not have KVM for the one that runs it to want Firecracker.
  if (purpose === "image" && settings.hypervisor !== "qemu") await downloadFirecracker(settings.cacheDir);
  const cache = new Cache(settings.cacheDir, progress);
  const jobs: Promise<unknown>[] = [fillCacheForServing(settings, progress)];
  for (const recipe of DISKS[purpose] ?? []) jobs.push(cache.ensure(templateDisk(recipe)));
  if (isForTests) jobs.push(ensureTestPrograms(cache, progress).then(() => ensureLabImage(cache)));
  if (purpose === "soaking" && isPresent("micromamba")) jobs.push(cache.ensure(harborEnvironment()));
  await settleAll(jobs);
}

/** The settings of the server that follows, flags included, so that a mistake shows before the slow work. */
function settingsOf(command: string[]): Promise<Settings> {
  const names = [...settingNames().keys()];
  const options = Object.fromEntries(names.map((name) => [flagFor(name).slice(2), { type: "string" as const }]));
  const { values } = parseArgs({ args: command.includes("serve") ? command : [], options, strict: false });
  const flags = Object.fromEntries(names.map((name) => [name, values[flagFor(name).slice(2)]?.toString()]));
  return readSettings({ flags, env: Deno.env.toObject(), warn: () => {} });
}

if (import.meta.main) {
  const [purpose, ...command] = Deno.args;
  const progress: Progress = (message) => console.error(`[setup ${Math.round(performance.now() / 1000)}s] ${message}`);
  try {
    await setUp(purpose, await settingsOf(command), progress);
    if (command.length === 0) progress("Ready");
  } catch (error) {
    progress(`${messageOf(error)}\nSet-up keeps what it has finished, and resumes when it is run again.`);
    Deno.exit(1);
  }
}
