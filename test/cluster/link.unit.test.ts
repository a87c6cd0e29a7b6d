import { expect, test } from "vitest";
import { acceptChild } from "../../api/cluster/forks.ts";
import { Link } from "../../api/cluster/link.ts";

const link = new Link({ self: { linkSecret: "secret" } });

test("a caller is believed only beside the node's secret", () => {
  const caller = { teamId: "red", admin: true };
  const claim = { "brood-caller": JSON.stringify(caller), "brood-hops": "1" };
  expect(link.callerOf({ ...claim, "brood-link": "secret" })).toEqual(caller);
  expect(link.callerOf(claim)).toBeUndefined();
  expect(() => link.callerOf({ ...claim, "brood-link": "guess" })).toThrow("not this node's");
});

test("the route that starts a fork's child takes no client's key", async () => {
  const call = { headers: {}, body: () => Promise.resolve("{}") };
  await expect(acceptChild({ link }, call)).rejects.toMatchObject({ code: "forbidden" });
});
