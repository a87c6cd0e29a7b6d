import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { whyNoHardwareKvm } from "../../vmm/hypervisor/kvm.ts";

test("the host has working KVM, ublk and cgroup v2, and no way out", async () => {
  expect(await whyNoHardwareKvm()).toBeUndefined();
  expect(existsSync("/dev/ublk-control")).toBe(true);
  expect(await Deno.readTextFile("/sys/fs/cgroup/cgroup.controllers")).toContain("memory");
  expect(await Deno.readTextFile("/proc/net/route")).not.toMatch(/^\S+\t00000000\t/m);
});
