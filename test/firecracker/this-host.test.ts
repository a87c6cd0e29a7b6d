import { expect, test } from "vitest";
import { runChecks } from "../../vmm/doctor/doctor.ts";

test("this host is examined, though the data directory does not exist yet", async () => {
  const findings = await runChecks({ dataDir: "/run/brood/not/yet", cacheDir: "/run/brood/none" });
  const byName = Object.fromEntries(findings.map((finding) => [finding.check, finding]));
  expect(byName.kernel.detail).toContain(Deno.osRelease());
  expect(byName.fuse.status).toBe("ok");
  // The test's /run/brood is a tmpfs.
  expect(byName.disk).toMatchObject({
    detail: expect.stringContaining("/run/brood/not/yet"),
    remedy: expect.any(String),
  });
});
