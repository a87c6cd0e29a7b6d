import { afterEach, describe, expect, test, vi } from "vitest";
import { chooseHypervisor, decide } from "../../vmm/hypervisor/choose.ts";
import { whyNoHardwareKvm } from "../../vmm/hypervisor/kvm.ts";
import { temporaryDir, writeRelease } from "./stand-ins.ts";

afterEach(() => vi.unstubAllEnvs());

describe("hardware KVM", () => {
  async function verdictOn(flags, paths) {
    const root = await temporaryDir();
    for (const dir of ["proc", "dev", "sys/module"]) await Deno.mkdir(`${root}/${dir}`, { recursive: true });
    await Deno.writeTextFile(`${root}/proc/cpuinfo`, `processor\t: 0\nflags\t\t: ${flags}\nbugs\t\t:\n`);
    for (const path of paths) await Deno.writeTextFile(`${root}/${path}`, "");
    return whyNoHardwareKvm(root);
  }

  test("needs a CPU flag and a device", async () => {
    expect(await verdictOn("fpu vmx sse", ["dev/kvm"])).toBeUndefined();
    expect(await verdictOn("fpu svm", ["dev/kvm"])).toBeUndefined();
    expect(await verdictOn("fpu svm_lock", ["dev/kvm"])).toMatch(/no vmx or svm/);
    expect(await verdictOn("fpu vmx", [])).toMatch(/no \/dev\/kvm/);
  });

  test("is not what PVM offers", async () => {
    expect(await verdictOn("fpu vmx", ["dev/kvm", "sys/module/kvm_pvm"])).toMatch(/PVM/);
  });
});

describe("the choice", () => {
  test("is Firecracker on hardware KVM, unless QEMU is asked for", async () => {
    const cacheDir = await temporaryDir();
    await writeRelease(`${cacheDir}/firecracker`, "1.16.1");
    expect(await decide({ choice: "auto", cacheDir }, undefined)).toMatchObject({ name: "firecracker" });
    expect(await decide({ choice: "qemu", cacheDir }, undefined)).toMatchObject({ name: "qemu", accelerator: "kvm" });
    expect(await decide({ choice: "auto", cacheDir }, "no flag")).toMatchObject({ accelerator: "tcg", why: "no flag" });
    await expect(decide({ choice: "firecracker", cacheDir }, "no flag")).rejects.toThrow(/hardware KVM, but no flag/);
  });

  test("is QEMU on KVM without Firecracker, unless Firecracker is asked for", async () => {
    const cacheDir = await temporaryDir();
    vi.stubEnv("PATH", cacheDir);
    expect(await decide({ choice: "auto", cacheDir }, undefined)).toMatchObject({ name: "qemu", accelerator: "kvm" });
    await expect(decide({ choice: "firecracker", cacheDir }, undefined)).rejects.toThrow(/not installed/);
    await writeRelease(cacheDir + "/bin", "1.15.0");
    vi.stubEnv("PATH", cacheDir + "/bin");
    expect(await decide({ choice: "auto", cacheDir }, undefined)).toMatchObject({ release: { version: "1.15.0" } });
  });

  test("never passes over a Firecracker that was named and is unfit", async () => {
    const cacheDir = await temporaryDir();
    const withPath = (firecrackerPath) => decide({ choice: "auto", cacheDir, firecrackerPath }, undefined);
    await expect(withPath(`${cacheDir}/absent`)).rejects.toThrow(/Cannot run .*absent/);
    await expect(withPath("/bin/true")).rejects.toThrow(/neither Firecracker nor/);
    await expect(withPath(await writeRelease(cacheDir, "1.9.0"))).rejects.toThrow(/1.13 or later/);
    const mismatched = await writeRelease(cacheDir, "1.16.1", { jailerVersion: "1.15.0" });
    await expect(withPath(mismatched)).rejects.toThrow(/jailer is version 1.15.0/);
  });

  test("is logged with its reason, and emulation with a warning", async () => {
    const dir = await temporaryDir();
    const log = { info: vi.fn(), warn: vi.fn() };
    const { identity } = await chooseHypervisor({ choice: "qemu", dataDir: dir, cacheDir: dir, rateLimits: {}, log });
    expect(log.info.mock.calls[0][1]).toMatch(/^Using qemu .*, because ./);
    const warnings = identity.accelerator === "tcg" ? [[expect.stringMatching(/no security boundary/)]] : [];
    expect(log.warn.mock.calls).toEqual(warnings);
  });
});
