/** Makes one template's disk, printing its progress. Usage: `make-disk.ts CACHE_DIR RECIPE_AS_JSON`. */
import { messageOf } from "../sys/errors.ts";
import { Cache } from "./cache.ts";
import { templateDisk } from "./templates.ts";

if (import.meta.main) {
  const [cacheDir, recipe] = Deno.args;
  await new Cache(cacheDir, console.log).ensure(templateDisk(JSON.parse(recipe))).catch((error) => {
    console.error(messageOf(error));
    Deno.exit(1);
  });
}
