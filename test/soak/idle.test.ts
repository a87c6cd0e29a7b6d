/** What a sandbox that waits may and may not lose. */
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { ECHO_PORT, SITE, startInternet } from "../support/internet.ts";
import { eventually, useServer } from "../support/server.ts";

afterAll((await startInternet()).stop);
const server = useServer({}, { killAfterEach: true });

test("a silent connection to the outside keeps a sandbox awake, until it is closed", async () => {
  const body = { templateID: "base", timeout: 3600, idleTimeout: 1 };
  const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", body);
  const sandbox = await Sandbox.connect(sandboxID, PATIENT);
  const isAsleep = async () => (await server.expect(200, "GET", `/sandboxes/${sandboxID}`)).asleep;
  const wait = `exec 3<>/dev/tcp/${SITE}/${ECHO_PORT}; exec sleep 9999`;
  const waiting = await sandbox.commands.run(wait, { background: true, timeoutMs: 0 });
  await waiting.disconnect();
  await sleep(30_000);
  expect(await isAsleep()).toBeUndefined();
  await waiting.kill();
  await eventually(async () => expect(await isAsleep()).toBe(true));
});

test("the blocks of a deleted file leave the host within a few pauses", async ({ annotate }) => {
  const storedMiB = async () => parseInt(await run(["du", "-sm", `${server.dataDir}/layers`]));
  await server.expect(200, "POST", "/gc");
  const before = await storedMiB();
  const sandbox = await Sandbox.create(PATIENT);
  const pauseAndResume = () => sandbox.pause().then(() => sandbox.connect(PATIENT));
  await sh(sandbox, "yes | dd of=large bs=1M count=200 iflag=fullblock oflag=direct status=none; echo kept >small");
  await pauseAndResume();
  expect(await storedMiB() - before).toBeGreaterThan(200);
  await sh(sandbox, "rm large; sync; sudo fstrim /");
  for (let round = 0; round < 4; round++) {
    await sh(sandbox, "date >stamp; sync");
    await pauseAndResume();
  }
  await eventually(async () => {
    await server.expect(200, "POST", "/gc");
    expect(await storedMiB() - before).toBeLessThan(60);
  });
  await annotate(`The host holds ${await storedMiB() - before} MiB for it`);
  expect(await sh(sandbox, "cat small")).toBe("kept");
});
