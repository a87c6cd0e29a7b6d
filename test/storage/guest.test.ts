import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";
import { daemonPidOf } from "./fixture.ts";

const server = useServer();
const patience = { timeoutMs: 150_000 * SLOWDOWN, requestTimeoutMs: 150_000 * SLOWDOWN };

const KILLS = SLOWDOWN > 1 ? 2 : 4;
const CHUNKS = 24;
const DIGEST_OF_DISK = "dd if=copy iflag=direct bs=1M status=none | md5sum";

test("a resumed guest that copies cold memory to its disk survives kills of the storage daemon", async () => {
  const sandbox = await Sandbox.create({ ...patience, timeoutMs: 3_600_000 });
  const sh = async (command, options = {}) => (await sandbox.commands.run(command, { ...patience, ...options })).stdout;
  const pauseAndResume = async () => {
    await sandbox.pause(patience);
    await sandbox.connect({ ...patience, timeoutMs: 3_600_000 });
  };
  const digest = await sh(`head -c ${CHUNKS}M /dev/urandom | tee /dev/shm/cold | md5sum`);
  await pauseAndResume();

  // Every chunk needs the daemon, so the copy cannot finish while it is down.
  let copied = 0;
  const copying = sh(
    `for n in $(seq 0 ${CHUNKS - 1}); do
       dd if=/dev/shm/cold of=copy bs=1M count=1 skip=$n seek=$n oflag=direct conv=notrunc,fsync status=none || exit
       echo
     done`,
    { onStdout: (text) => void (copied += text.length) },
  );
  for (let kill = 0; kill < KILLS; kill++) {
    const target = Math.min(copied + 2, CHUNKS);
    await eventually(() => expect(copied).toBeGreaterThanOrEqual(target));
    Deno.kill(await eventually(() => daemonPidOf(server.runDir).then((pid) => pid ?? Promise.reject())), "SIGKILL");
    if (kill === 0) expect(copied).toBeLessThan(CHUNKS);
  }
  await copying;
  expect(await sh(`md5sum < /dev/shm/cold; ${DIGEST_OF_DISK}`)).toBe(digest + digest);

  await pauseAndResume();
  expect(await sh(DIGEST_OF_DISK)).toBe(digest);
});
