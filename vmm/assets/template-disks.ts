import { messageOf, VmmError } from "../sys/errors.ts";
import { entryCommand } from "../sys/package-files.ts";
import { Cache, type Progress } from "./cache.ts";
import type { DiskAsset } from "./guest-assets.ts";
import type { DiskRecipe } from "./recipes/recipe.ts";
import { runLogged } from "./run-logged.ts";
import { diskIn, templateDisk } from "./templates.ts";

/** The child yields to sandboxes, and ends with the server. */
const IN_BACKGROUND = ["setpriv", "--pdeathsig=KILL", "nice"];
/** What the cache says of its work. The rest is a failure, which may name the host's apt proxy. */
const PROGRESS_LINE = /^(Making |Waiting for another | {2}[\w-]+: (\d+ packages|writing))/;

interface Job {
  made: Promise<unknown>;
  listeners: Set<Progress>;
}

/** Disks that a running server makes when they are first wanted, each once and in a process of its own. */
export class TemplateDisks {
  readonly #cache: Cache;
  readonly #jobs = new Map<string, Job>();

  constructor(cacheDir: string, private readonly progress: Progress) {
    this.#cache = new Cache(cacheDir);
  }

  async find(recipe: DiskRecipe): Promise<DiskAsset | undefined> {
    const dir = await this.#cache.find(templateDisk(recipe));
    return dir ? await diskIn(dir, recipe) : undefined;
  }

  async ensure(recipe: DiskRecipe, onProgress: Progress = () => {}): Promise<DiskAsset> {
    const found = await this.find(recipe);
    if (found) return found;
    const job = this.#jobs.get(recipe.name) ?? this.#start(recipe);
    job.listeners.add(onProgress);
    await job.made;
    return (await this.find(recipe))!;
  }

  #start(recipe: DiskRecipe): Job {
    const { name } = recipe;
    const listeners = new Set([this.progress]);
    const command = [...IN_BACKGROUND, ...entryCommand("make-disk"), this.#cache.dir, JSON.stringify(recipe)];
    const made = runLogged(command, (line) => {
      if (PROGRESS_LINE.test(line)) listeners.forEach((listener) => listener(line.trim()));
    }).catch((cause) => {
      const message = `Cannot make the ${name} template from Debian's packages. The server's log says why.`;
      this.progress(messageOf(cause));
      throw new VmmError("unavailable", message);
    }).finally(() => this.#jobs.delete(name));
    this.#jobs.set(name, { made, listeners });
    return { made, listeners };
  }
}
