import type { Artifact } from "../../vmm/assets/cache.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

/** An npm cache from which the tests, which have no network, can install Brood's package. */
export function npmCache(): Artifact {
  const { dependencies } = JSON.parse(Deno.readTextFileSync(packageFile("package.json")));
  return {
    name: "npm-cache",
    description: "an npm cache with the package's dependencies",
    inputs: dependencies,
    async build({ outDir, scratchDir }) {
      await Deno.writeTextFile(`${scratchDir}/package.json`, JSON.stringify({ dependencies }));
      await run(["npm", "install", "--cache", outDir, "--prefix", scratchDir, "--ignore-scripts", "--no-audit"]);
    },
  };
}
