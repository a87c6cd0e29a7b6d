/** Where `npm run setup` put what the tests need. The lists are in infra/setup/test-programs.ts. */
import { existsSync } from "node:fs";
import {
  condaEnvironment,
  type CondaProgram,
  type PythonEnvironment,
  pythonEnvironment,
} from "../../infra/setup/test-programs.ts";
import { Cache, cacheDirFromEnv } from "../../vmm/assets/cache.ts";

export const CACHE_DIR = cacheDirFromEnv();

/** The interpreter of a virtual environment. */
export function pythonPath(name: PythonEnvironment = "newest-sdk"): string {
  const path = `${new Cache(CACHE_DIR).pathOf(pythonEnvironment(name))}/bin/python`;
  if (!existsSync(path)) throw new Error(`The Python environment ${name} is missing: run "npm run setup"`);
  return path;
}

/** Undefined where set-up found no micromamba: use it with `test.skipIf`. */
export function condaProgramPath(name: CondaProgram): string | undefined {
  const dir = new Cache(CACHE_DIR).pathOf(condaEnvironment(name));
  return [`${dir}/bin/${name}`, `${dir}/lib/docker/cli-plugins/${name}`].find((path) => existsSync(path));
}
