import { packageFile } from "../../vmm/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import type { Product } from "../setup/cache.ts";

/** An npm cache from which the tests, which have no network, can install Brood's package. */
export function npmCache(): Product {
  const read = (path: string) => Deno.readTextFileSync(packageFile(path));
  const { dependencies } = JSON.parse(read("package.json"));
  const locked: Record<string, { dev?: boolean }> = JSON.parse(read("package-lock.json")).packages;
  return {
    name: "npm-cache",
    description: "an npm cache with the package's dependencies",
    inputs: [dependencies, Object.entries(locked).filter(([path, { dev }]) => path !== "" && !dev)],
    async build({ outDir, scratchDir }) {
      const npm = (...args: string[]) =>
        run(["npm", ...args, "--cache", outDir, "--prefix", scratchDir, "--ignore-scripts", "--no-audit"], {
          cwd: scratchDir,
        });
      // A user gets the newest versions that the dependencies allow, and a git install also needs the locked ones.
      await Deno.writeTextFile(`${scratchDir}/package.json`, JSON.stringify({ dependencies }));
      await npm("install");
      for (const name of ["package.json", "package-lock.json"]) {
        await Deno.writeTextFile(`${scratchDir}/${name}`, read(name));
      }
      await npm("ci", "--omit=dev");
    },
  };
}
