import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { useGuest } from "../envd/guest.ts";

const guest = useGuest();
const SIZE_BYTES = 100_000_000;
const PATIENT = { requestTimeoutMs: 600_000 };

async function peakMiB(status) {
  return Number(/VmHWM:\s+(\d+)/.exec(await status)[1]) / 1024;
}

test("100 MB go up, come down and pass through stdout intact, in flat memory", { timeout: 600_000 }, async () => {
  const { files } = guest.sandbox;
  const content = new Uint8Array(randomBytes(SIZE_BYTES));
  const digest = createHash("sha256").update(content).digest("hex");
  const server = `/proc/${guest.server.pid}`;
  const envd = `/proc/${(await guest.sh("echo $PPID")).trim()}`;
  // Resets the peak.
  await Deno.writeTextFile(`${server}/clear_refs`, "5");
  const peaks = () => Promise.all([Deno.readTextFile(`${server}/status`), files.read(`${envd}/status`)].map(peakMiB));
  const before = await peaks();

  await files.write("big", content.buffer, PATIENT);
  const downloaded = await files.read("big", { format: "bytes", ...PATIENT });
  expect(createHash("sha256").update(downloaded).digest("hex")).toBe(digest);

  // The SDK's commands decode their output as text, so this reads the frames themselves.
  const printed = createHash("sha256");
  for await (const { event } of guest.start({ process: { cmd: "cat", args: ["big"] } })) {
    if (event?.data) printed.update(Uint8Array.fromBase64(event.data.stdout));
  }
  expect(printed.digest("hex")).toBe(digest);

  const [serverGrowth, envdGrowth] = (await peaks()).map((peak, i) => peak - before[i]);
  expect(serverGrowth).toBeLessThan(80);
  expect(envdGrowth).toBeLessThan(40);
});
