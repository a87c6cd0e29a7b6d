import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { footprintOf, vmsOf } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });
server.command = server.command.with(-1, new URL("crashing-server.ts", import.meta.url).pathname);

const timeout = 3600;
const operations = {
  create: { call: () => server.request("POST", "/v2/sandboxes", { templateID: "base", timeout }) },
  pause: { call: (id) => server.request("POST", `/sandboxes/${id}/pause`) },
  resume: { paused: true, call: (id) => server.request("POST", `/v2/sandboxes/${id}/connect`, { timeout }) },
  fork: { call: (id) => server.request("POST", `/sandboxes/${id}/fork`, { timeout }) },
  kill: { call: (id) => server.request("DELETE", `/sandboxes/${id}`) },
};

test.each(Object.keys(operations))("a crash at each step of %s loses nothing and leaves no orphan", async (name) => {
  const { paused, call } = operations[name];
  let sbx = await Sandbox.create(PATIENT);
  for (let step = 1;; step++) {
    // One note is only in memory, and the other only in the guest's cache of its disk.
    const notes = ["/dev/shm/note", "note"].map((path) => ({ path, data: `step ${step}` }));
    await sbx.files.write(notes);
    if (paused) await sbx.pause();
    await Deno.writeTextFile(`${server.dataDir}/crash-at`, String(step));
    const answer = await call(sbx.sandboxId).catch(() => undefined);
    if (answer) {
      await Deno.writeTextFile(`${server.dataDir}/crash-at`, "0");
      expect(answer.status).toBeLessThan(300);
      expect(step).toBeGreaterThan(2);
      return;
    }
    await eventually(() => expect(server.pid).toBeUndefined());
    await server.start();
    await server.request("POST", "/gc");

    const listed = (await server.request("GET", "/v2/sandboxes")).body;
    const running = listed.filter((item) => item.state === "running").map((item) => item.sandboxID).sort();
    expect([...(await vmsOf(server)).keys()].sort()).toEqual(running);
    await eventually(async () => {
      const { vms, jails, links } = await footprintOf(server);
      expect([vms, jails.length, links.length]).toEqual([running.length, running.length, running.length]);
    });

    if (name === "kill" && listed.length === 0) {
      sbx = await Sandbox.create(PATIENT);
      continue;
    }
    await sbx.connect(PATIENT);
    for (const { path, data } of notes) expect(await sbx.files.read(path)).toBe(data);
    for (const { sandboxID } of listed.filter((item) => item.sandboxID !== sbx.sandboxId)) {
      expect(await (await Sandbox.connect(sandboxID)).files.exists("/etc")).toBe(true);
      await Sandbox.kill(sandboxID);
    }
  }
}, 400_000 * SLOWDOWN);
