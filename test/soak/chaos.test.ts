import { Sandbox } from "e2b";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { footprintOf, vmsOf } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { eventually, SLOWDOWN, useServer } from "../support/server.ts";

const server = useServer({ BROOD_SPARE_VMS: "2" });

test("200 random concurrent calls over 10 sandboxes give no 500 and no stuck sandbox", async () => {
  const create = async () => {
    const sbx = await Sandbox.create(PATIENT);
    await sbx.files.write("mark", "kept");
    return sbx.sandboxId;
  };
  const ids = await Promise.all(Array.from({ length: 10 }, create));
  const timeout = 3600;
  const operations = {
    pause: (id) => server.request("POST", `/sandboxes/${id}/pause`),
    connect: (id) => server.request("POST", `/v2/sandboxes/${id}/connect`, { timeout }),
    snapshot: (id) => server.request("POST", `/sandboxes/${id}/snapshots`, { name: "contended" }),
    // The child takes its parent's place, so that there stay ten.
    async fork(id, slot) {
      const answer = await server.request("POST", `/sandboxes/${id}/fork`, { timeout });
      if (answer.status !== 201) return answer;
      expect(answer.body[0].error).toBeUndefined();
      const replaced = ids[slot];
      ids[slot] = answer.body[0].sandbox.sandboxID;
      return server.request("DELETE", `/sandboxes/${replaced}`);
    },
    async kill(id, slot) {
      const answer = await server.request("DELETE", `/sandboxes/${id}`);
      if (answer.status !== 204) return answer;
      const created = await create();
      const replaced = ids[slot];
      ids[slot] = created;
      return server.request("DELETE", `/sandboxes/${replaced}`);
    },
  };
  const names = fc.constantFrom(
    "pause",
    "pause",
    "pause",
    "connect",
    "connect",
    "connect",
    "snapshot",
    "snapshot",
    "fork",
    "kill",
  );
  const calls = (await fc.sample(fc.tuple(names, fc.nat(9)), { seed: 3, numRuns: 200, unbiased: true })).entries();

  await Promise.all(Array.from({ length: 8 }, async () => {
    for (const [index, [name, slot]] of calls) {
      if (index % 20 === 0) expect((await server.request("POST", "/gc")).status).toBe(200);
      const { status, body } = await operations[name](ids[slot], slot);
      expect([200, 201, 204, 404, 409], `${name}: ${JSON.stringify(body)}`).toContain(status);
    }
  }));

  const listed = (await server.request("GET", "/v2/sandboxes")).body;
  expect(listed.map((item) => item.sandboxID).sort()).toEqual(ids.toSorted());
  const running = listed.filter((item) => item.state === "running").map((item) => item.sandboxID).sort();
  await eventually(async () => expect([...(await vmsOf(server)).keys()].sort()).toEqual(running));
  for (const id of ids) expect(await (await Sandbox.connect(id, PATIENT)).files.read("mark")).toBe("kept");

  await server.killSandboxes();
  await eventually(async () => expect(await footprintOf(server)).toMatchObject({ vms: 2, writable: [] }));
  expect(server.output).not.toMatch(/"level":"error"/);
}, 600_000 * SLOWDOWN);
