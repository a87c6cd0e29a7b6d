/** The host's calls to envd, with a server on a loopback address in its place. */
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { CONTROL_PORT, ENVD_PORT } from "../../envd/wire.ts";
import { runInGuest } from "../../vmm/machines/guest-commands.ts";
import { UsageHistory } from "../../vmm/machines/usage-history.ts";
import { GuestControl } from "../../vmm/runners/guest-control.ts";
import { newGuestAddress, serve } from "../proxy/rig.ts";

async function envdThat(answer, timeoutMs) {
  const address = newGuestAddress();
  await serve(createServer((_, response) => answer(response)), address, CONTROL_PORT);
  return new GuestControl(address, new AbortController().signal, timeoutMs);
}

test("an envd that hangs is given up", async () => {
  const guest = await envdThat((response) => response.write("half"), 100);
  await expect(Promise.race([guest.ask("freezeDisk"), sleep(5000)])).rejects.toThrow("no answer for 0.1 s");
});

test("an envd that answers at length is cut off", async () => {
  const guest = await envdThat((response) => response.end("x".repeat(2 ** 20)), 60_000);
  await expect(guest.ask("freezeDisk")).rejects.toThrow("is over the limit of 16384 bytes");
});

test("a build refuses a huge message from envd by its length", async () => {
  const address = newGuestAddress();
  const headOf16MiB = Uint8Array.of(0, 1, 0, 0, 0);
  const server = createServer((_, response) =>
    response.setHeader("content-type", "application/connect+json").end(headOf16MiB)
  );
  await serve(server, address, ENVD_PORT);
  const machine = { address, identity: {}, gone: new AbortController().signal };
  await expect(runInGuest(machine, { command: "true", user: "root" })).rejects.toThrow("resource_exhausted");
});

test("metrics that are nonsense give no sample", async () => {
  const usage = new UsageHistory(() => Promise.resolve({ mem_used: "all of it" }));
  await usage.refresh();
  expect(usage.samples).toEqual([]);
});
