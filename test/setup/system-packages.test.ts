import { expect, onTestFinished, test, vi } from "vitest";
import { SERVING_PACKAGES } from "../../vmm/assets/packages.ts";
import { ensureSystemPackages, missingPackages } from "../../vmm/assets/system-packages.ts";

test("a package is missing when its program or file is", () => {
  const packages = { a: "sh", b: "no-such-program", c: "/etc/pass*", d: "/etc/no-such-*" };
  expect(missingPackages(packages)).toEqual(["b", "d"]);
});

test("set-up recognises all that it installed, so that a second run installs nothing", () => {
  expect(missingPackages(SERVING_PACKAGES)).toEqual([]);
});

test("without apt-get, what is missing is named", async () => {
  vi.stubEnv("PATH", "/nonexistent");
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(ensureSystemPackages({ nftables: "nft" }, () => {})).rejects.toThrow("nft (Debian's nftables)");
});
