/** Brood as a user installs it: outside the checkout, from a tarball and from a git URL. */
import { Sandbox } from "e2b";
import { cpSync, existsSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { npmCache } from "../../infra/package/npm-cache.ts";
import { Cache } from "../../vmm/assets/cache.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { launch } from "../cli/brood.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { TestServer } from "../support/server.ts";

const dir = Deno.makeTempDirSync({ prefix: "brood-package-" });
const source = `${dir}/source`;
const env = { XDG_CACHE_HOME: `${dir}/cache` };
const npm = (cwd, ...args) =>
  run(["npm", ...args], {
    cwd,
    env: {
      npm_config_cache: `${dir}/npm-cache`,
      npm_config_offline: "true",
      npm_config_loglevel: "error",
      npm_config_audit: "false",
      npm_config_update_notifier: "false",
    },
  });

beforeAll(async () => {
  await run(["cp", "-R", new Cache(CACHE_DIR).pathOf(npmCache()), `${dir}/npm-cache`]);
  // The files as they are now, committed or not.
  const paths = await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: packageFile(""),
  });
  for (const path of paths.split("\0").filter((path) => path && existsSync(packageFile(path)))) {
    cpSync(packageFile(path), `${source}/${path}`);
  }
  const commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm Test";
  await run(["sh", "-c", commit], { cwd: source });
});

afterAll(() => run(["rm", "-rf", dir]));

/** Serves with the installed command, runs the README's script against it, and stops it as Ctrl-C would. */
async function runMainJob(brood, whileServing) {
  await using server = new TestServer(env);
  server.command = [brood];
  await server.start();
  const sandbox = await Sandbox.create(server.sdkOptions);
  await sandbox.files.write("hi.py", "print(6 * 7)");
  expect((await sandbox.commands.run("python3 hi.py")).stdout).toBe("42\n");
  const script = /src="(.*?)"/.exec(await server.expect(200, "GET", "/console"))[1];
  expect(await server.expect(200, "GET", script)).toContain("Fork tree");
  await whileServing(server, sandbox.sandboxId);
  expect(await server.stop("SIGINT")).toBe(0);
}

test("the tarball serves, and exports the typed client", { timeout: 600_000 }, async () => {
  const project = `${dir}/project`;
  Deno.mkdirSync(project);
  Deno.writeTextFileSync(`${project}/package.json`, `{ "type": "module" }`);
  const tarball = (await npm(source, "pack", "--pack-destination", dir)).trim().split("\n").at(-1);
  await npm(project, "install", `${dir}/${tarball}`);

  const script = `
    import { createBroodClient, unwrap } from "brood";
    const api = createBroodClient({ url: "URL", apiKey: "KEY" });
    const [sandbox] = await unwrap(api.GET("/v2/sandboxes"));
    console.log(sandbox.sandboxID);
    // @ts-expect-error: the types know the fields.
    sandbox.noSuchField;`;
  Deno.writeTextFileSync(`${project}/list.ts`, script);
  const tsc = packageFile("node_modules/typescript/bin/tsc");
  await run(["node", tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "list.ts"], {
    cwd: project,
  });

  await runMainJob(`${project}/node_modules/.bin/brood`, async ({ url, apiKey }, sandboxId) => {
    const input = script.replace("URL", url).replace("KEY", apiKey);
    expect(await run(["node", "--input-type=module"], { cwd: project, input })).toBe(`${sandboxId}\n`);
  });
});

test("a global install from a git URL serves, and its other commands work", { timeout: 600_000 }, async () => {
  await npm(dir, "install", "--global", "--prefix", `${dir}/global`, `git+file://${source}`);
  const brood = `${dir}/global/bin/brood`;
  await runMainJob(brood, async ({ dataDir }, sandboxId) => {
    const { ended } = launch([brood, "--data-dir", dataDir, "exec", sandboxId, "cat", "hi.py"], { input: "", env });
    expect(await ended).toMatchObject({ code: 0, stdout: "print(6 * 7)" });
  });
});
