import { expect, onTestFinished, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

const BOOTSTRAP = "infra/setup/bootstrap.mjs";

test("the command finds the native Deno, and its status is passed on", async () => {
  const script = "console.error(Deno.execPath()); Deno.exit(7)";
  await expect(run(["node", packageFile(BOOTSTRAP), "nothing", "deno", "eval", script]))
    .rejects.toThrow(/status 7: .*@deno\/linux-x64-glibc\/deno$/);
});

test.each(["SIGINT", "SIGTERM", "SIGUSR2"])("%s reaches the command, which is waited for", async (signal) => {
  const script = `Deno.addSignalListener("${signal}", () => setTimeout(() => Deno.exit(42), 100));
    setInterval(() => {}, 1000); console.log("ready")`;
  const args = [packageFile(BOOTSTRAP), "nothing", "deno", "eval", script];
  const child = new Deno.Command("node", { args, stdout: "piped" }).spawn();
  await child.stdout.getReader().read();
  child.kill(signal);
  expect((await child.status).code).toBe(42);
});

test("a clone whose packages differ from its lock file installs them first", async () => {
  const dir = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  await run(["mkdir", "-p", `${dir}/infra/setup`, `${dir}/node_modules`]);
  await Deno.copyFile(packageFile(BOOTSTRAP), `${dir}/${BOOTSTRAP}`);
  const lock = (version) => JSON.stringify({ packages: { "node_modules/a": { version } } });
  await Deno.writeTextFile(`${dir}/package-lock.json`, lock("2.0.0"));
  await Deno.writeTextFile(`${dir}/node_modules/.package-lock.json`, lock("1.0.0"));

  const node = (await run(["node", "--print", "process.execPath"])).trim();
  await expect(run([node, `${dir}/${BOOTSTRAP}`, "nothing"], { env: { PATH: dir } }))
    .rejects.toThrow(/Installing npm packages.*Cannot find npm\. Install it/s);
});
