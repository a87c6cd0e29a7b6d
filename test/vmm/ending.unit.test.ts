import { expect, test } from "vitest";
import { diagnose } from "../../vmm/jails/ending.ts";

test.each([
  ["Kernel panic - not syncing: System is deadlocked on memory", "out_of_memory"],
  ["Kernel panic - not syncing: Attempted to kill init!", "guest_panic"],
  ["reboot: Restarting system", "guest_shutdown"],
])("a console that ends in %j means %s", async (line, reason) => {
  const cgroup = { wasKilledForMemory: () => Promise.resolve(false) };
  expect(await diagnose(cgroup, `booted\r\n[ 12.5] ${line}\r\n`)).toEqual({ reason, detail: line });
});
