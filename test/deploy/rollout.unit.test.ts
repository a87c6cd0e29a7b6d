// The decisions of a deploy, on real files. test/soak/deploy.sh runs the whole of it under systemd.
import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Installation } from "../../infra/deploy/installation.ts";
import { isUpToDate, rollOut } from "../../infra/deploy/rollout.ts";

/** A host whose server is healthy unless its release or settings say "broken". */
async function newHost() {
  const root = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(root, { recursive: true }));
  await Deno.mkdir(`${root}/upload/infra/deploy`, { recursive: true });
  const installation = new Installation(root);
  const service = {
    running: undefined,
    async replaceServer() {
      this.running = await installation.selected();
    },
    isServing({ release }) {
      return Promise.resolve(this.running?.release === release && !JSON.stringify(this.running).includes("broken"));
    },
    async waitUntilHealthy(deployment) {
      if (!await this.isServing(deployment)) throw new Error("it keeps exiting");
    },
    stop() {
      this.running = undefined;
    },
  };
  async function add(release) {
    await Deno.writeTextFile(`${root}/upload/infra/deploy/brood.service`, `unit of ${release}`);
    if (!existsSync(installation.releaseDir(release))) await installation.addRelease(release, `${root}/upload`);
  }
  async function deploy(release, settings = "") {
    await add(release);
    await rollOut({ release, settings }, installation, service, () => {});
  }
  return { root, installation, service, add, deploy };
}

test("a deploy is up to date only while the same release serves with the same settings", async () => {
  const { installation, service, deploy } = await newHost();
  await deploy("v1", "A=1\n");
  const check = (release, settings) => isUpToDate({ release, settings }, installation, service);
  expect([await check("v1", "A=1\n"), await check("v2", "A=1\n"), await check("v1", "")]).toEqual([true, false, false]);
  expect((await Deno.stat(installation.settingsPath)).mode! & 0o777).toBe(0o600);

  await Deno.writeTextFile(installation.settingsPath, "A=edited\n");
  expect(await check("v1", "A=edited\n")).toBe(false);
  await Deno.writeTextFile(installation.settingsPath, "A=1\n");
  service.stop();
  expect(await check("v1", "A=1\n")).toBe(false);
});

test("an unhealthy release is rolled back, with its unit and settings", async () => {
  const { root, installation, service, deploy } = await newHost();
  await deploy("v1", "A=1\n");
  await expect(deploy("broken", "A=2\n")).rejects.toThrow("Rolled back to v1, which is serving");
  expect(service.running).toEqual({ release: "v1", settings: "A=1\n" });
  expect(await Deno.readTextFile(`${root}/etc/systemd/system/brood.service`)).toBe("unit of v1");
  expect(await Deno.readTextFile(`${installation.settingsPath}.rejected`)).toBe("A=2\n");
});

test("after a deploy that was cut short, the fallback is still the last healthy release", async () => {
  const { installation, service, add, deploy } = await newHost();
  await deploy("v1");
  await add("broken-1");
  await installation.select({ release: "broken-1", settings: "" });
  await expect(deploy("broken-2")).rejects.toThrow("Rolled back to v1");
  expect(service.running.release).toBe("v1");
});

test("an unhealthy first deploy is stopped", async () => {
  const { service, deploy } = await newHost();
  await expect(deploy("v1", "broken")).rejects.toThrow("no earlier deployment");
  expect(service.running).toBeUndefined();
});

test("old releases go, but for the previous one and any that a process runs from", async () => {
  const { installation, deploy } = await newHost();
  await deploy("in-use");
  const args = ["-c", "echo; read line", `${installation.releaseDir("in-use")}/daemon.ts`];
  const daemon = new Deno.Command("sh", { args, stdin: "piped", stdout: "piped" }).spawn();
  onTestFinished(() => daemon.stdin.close());
  await daemon.stdout.getReader().read();
  for (const release of ["v2", "v3", "v4"]) await deploy(release);
  expect(readdirSync(installation.releaseDir("")).sort()).toEqual(["in-use", "v3", "v4"]);
});
