import { expect, test } from "vitest";
import { daemonSources } from "../../vmm/storage/client/launcher.ts";
import { entryPoint, packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

test("the hash that says whether the daemon is stale covers every file that it loads", async () => {
  const info = await run([Deno.execPath(), "info", "--json", entryPoint("storage-daemon")], { cwd: packageFile("") });
  const loaded = JSON.parse(info).modules.map(({ local }) => local).filter((path) =>
    path?.endsWith(".ts") && !path.includes("node_modules")
  );
  expect(loaded).toContain(entryPoint("storage-daemon"));
  expect(daemonSources().map(packageFile)).toEqual(expect.arrayContaining([...loaded, packageFile("package.json")]));
});
