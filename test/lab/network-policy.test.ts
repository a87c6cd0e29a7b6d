import { describeSandboxPolicy } from "../network/sandbox-policy.ts";

describeSandboxPolicy({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });
