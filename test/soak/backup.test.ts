/** Runs the commands of docs/backup.md as they are printed there. */
import { Sandbox } from "e2b";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { addToCounter, PATIENT, sh, startCounter } from "../support/guest.ts";
import { SLOWDOWN, TestServer } from "../support/server.ts";

/** Runs the first shell block under a heading. */
function followManual(heading, { data, archive }) {
  const section = readFileSync(packageFile("docs/backup.md"), "utf8").split(`\n## ${heading}\n`)[1];
  return run(["sh", "-euc", /```sh\n(.*?)```/s.exec(section)[1]], { env: { data, archive } });
}

const optionsFor = (server) => ({ ...server.sdkOptions, ...PATIENT });

test("a backup, taken with the server running or stopped, restores into another directory", async () => {
  await using undo = new AsyncDisposableStack();
  const root = undo.adopt(await Deno.makeTempDir({ prefix: "brood-backup-" }), (dir) => run(["rm", "-rf", dir]));
  await Deno.chmod(root, 0o711);
  const original = undo.use(new TestServer());
  await original.start();
  const { body: { key } } = await original.request("POST", "/api-keys", { name: "kept" });

  const paused = await Sandbox.create(optionsFor(original));
  await startCounter(paused, 100);
  const digest = await sh(paused, "head -c 2M /dev/urandom | tee file | md5sum; sync");
  await paused.createSnapshot({ name: "prepared" });
  await addToCounter(paused, 10);
  const [running] = await paused.fork(PATIENT);
  await paused.pause();

  const data = original.dataDir;
  await followManual("While it runs", { data, archive: `${root}/live.tar` });
  expect(await addToCounter(running, 5)).toBe(115);
  expect(await original.stop()).toBe(0);
  await followManual("With the server stopped", { data, archive: `${root}/stopped.tar` });
  await original[Symbol.asyncDispose]();

  async function restore(name) {
    // Under another operator's key, so that only the stored one lets the SDK in.
    const server = Object.assign(new TestServer(), { dataDir: `${root}/${name}` });
    await followManual("Restoring", { data: server.dataDir, archive: `${root}/${name}.tar` });
    await undo.use(server).start();
    const options = { ...optionsFor(server), apiKey: key };
    const resumed = await Sandbox.connect(paused.sandboxId, options);
    expect(await addToCounter(resumed, 1)).toBe(111);
    expect(await sh(resumed, "dd if=file iflag=direct bs=1M status=none | md5sum")).toBe(digest);
    expect(await addToCounter(await Sandbox.create("prepared", options), 1)).toBe(101);
    expect(await sh(await Sandbox.create(options), "echo new")).toBe("new");
    return server;
  }

  const live = await restore("live");
  expect((await live.request("GET", `/sandboxes/${running.sandboxId}/termination`)).body.reason).toBe("host_fault");
  const stopped = await restore("stopped");
  expect(await addToCounter(await Sandbox.connect(running.sandboxId, optionsFor(stopped)), 1)).toBe(116);
}, 600_000 * SLOWDOWN);
