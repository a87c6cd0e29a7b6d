import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { query, storedBytesOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const server = useServer();

test("50 cycles of unsynced changes, pause and resume keep every byte, in shallow stacks", async () => {
  const storedBefore = await storedBytesOf(server);
  const sbx = await Sandbox.create(PATIENT);
  await sbx.files.write("scribe.py", await Deno.readTextFile(new URL("scribe.py", import.meta.url)));
  await sh(sbx, "mkfifo /tmp/order /tmp/answer; python3 scribe.py >/dev/null 2>&1 &");
  const ask = async (order, first = "") =>
    (await sh(sbx, `${first} echo ${order} >/tmp/order; read -r a </tmp/answer; echo $a`)).split(" ");

  let [expected] = await ask("check");
  for (let cycle = 1; cycle <= 50; cycle++) {
    // Now and then the guest's own write-back is brought forward, so that the disk gets layers too.
    const [before, after] = await ask("change", cycle % 3 === 0 ? "sync;" : "");
    expect(before, `cycle ${cycle}`).toBe(expected);
    expect(after).toMatch(/^[0-9a-f]{32}$/);
    expected = after;
    await sbx.pause();
    if (cycle % 5 === 0) await server.request("POST", "/gc");
    await sbx.connect(PATIENT);
  }
  await sh(sbx, "sync; echo 3 >/proc/sys/vm/drop_caches", { user: "root" });
  expect(await ask("check")).toEqual([expected, expected]);

  const [{ manifest }] = await query(server, "select manifest from snapshots order by created_at desc limit 1");
  expect(manifest.memory.layers.length).toBeLessThan(16);
  expect(manifest.disk.layers.length).toBeLessThan(16);

  await sbx.kill();
  await eventually(async () => {
    await server.request("POST", "/gc");
    expect(await storedBytesOf(server)).toBe(storedBefore);
  });
}, 600_000 * SLOWDOWN);
