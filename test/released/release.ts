// The last release, as a program. Run by itself, this fills the cache with what that release's server needs.
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

const COMMIT = "73f18de";

/** Unpacks the release from git's history into a temporary folder. It borrows this checkout's npm packages. */
export async function unpackRelease() {
  const dir = await Deno.makeTempDir({ prefix: "brood-release-" });
  await Deno.chmod(dir, 0o755);
  await run(["git", "archive", "--output", `${dir}/release.tar`, COMMIT], { cwd: packageFile("") });
  await run(["tar", "-xf", "release.tar"], { cwd: dir });
  await Deno.symlink(packageFile("node_modules"), `${dir}/node_modules`);
  return {
    commandOf: (path) => [Deno.execPath(), "run", "--allow-all", "--config", `${dir}/deno.json`, `${dir}/${path}`],
    [Symbol.asyncDispose]: () => Deno.remove(dir, { recursive: true }),
  };
}

if (import.meta.main) {
  await using release = await unpackRelease();
  const [program, ...args] = [...release.commandOf("infra/setup/main.ts"), "serving"];
  Deno.exitCode = (await new Deno.Command(program, { args }).spawn().status).code;
}
