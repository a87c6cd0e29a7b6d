import { Sandbox, Secret } from "e2b";
import { describe, expect, test } from "vitest";
import { useSecretServer, withHeaders } from "../secrets/rig.ts";
import { forkAll, PATIENT } from "../support/guest.ts";
import { release } from "./installed-firecracker.ts";

describe.skipIf(!release)("on jailed Firecracker and ublk", () => {
  const { headersFrom } = useSecretServer({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });

  test("a fork sends a secret", async () => {
    await Secret.create("key", "value");
    const parent = await Sandbox.create({ ...PATIENT, network: withHeaders({ key: Secret.fill("key") }) });
    const [child] = await forkAll(parent, 1);
    expect((await headersFrom(child)).key).toBe("value");
  });
});
