import { describe } from "vitest";
import { describeSandboxPolicy } from "../network/sandbox-policy.ts";
import { release } from "./installed-firecracker.ts";

describe.skipIf(!release)("on jailed Firecracker and ublk", () => {
  describeSandboxPolicy({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });
});
