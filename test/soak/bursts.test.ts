import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { vmsOf } from "../support/footprint.ts";
import { expectForksOver } from "../support/generations.ts";
import { PATIENT } from "../support/guest.ts";
import { useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });

test("100 simultaneous creates all succeed", async () => {
  const all = await Promise.all(Array.from({ length: 100 }, () => Sandbox.create(PATIENT)));
  expect((await vmsOf(server)).size).toBe(100);
  expect(await Promise.all(all.map((sbx) => sbx.isRunning(PATIENT)))).toEqual(Array(100).fill(true));
}, 600_000);

test("a counter in RAM forks 16 ways, five generations deep", () => expectForksOver(server, 5), 600_000);
