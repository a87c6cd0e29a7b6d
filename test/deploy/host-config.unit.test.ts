/** A host is a directory here, and the programs that would change this machine are scripts that keep a log. */
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { configureHost } from "../../infra/deploy/host-config.ts";
import { gatherTuningFacts, NEEDRESTART_EXEMPTION, TUNING_CHECKS } from "../../vmm/doctor/tuning.ts";
import { run } from "../../vmm/sys/run.ts";
import { scratchDir } from "../remote/bytes.ts";

const NX = "/sys/module/kvm/parameters/nx_huge_pages";
const MULTIHIT = "/sys/devices/system/cpu/vulnerabilities/itlb_multihit";
const UBLKS_MAX = "/sys/module/ublk_drv/parameters/ublks_max";
const CONNTRACK_MAX = "/proc/sys/net/netfilter/nf_conntrack_max";

const FRESH_UBUNTU = {
  "/etc/os-release": "ID=ubuntu",
  "/proc/mounts": "cgroup2 /sys/fs/cgroup cgroup2 rw,nsdelegate 0 0",
  "/proc/sys/net/ipv4/neigh/default/gc_thresh3": "1024",
  "/run/systemd/netif/state": "",
  "/sys/fs/cgroup/cgroup.controllers": "cpu",
  "/usr/sbin/needrestart": "",
  [CONNTRACK_MAX]: "262144",
  [MULTIHIT]: "Not affected",
  [NX]: "N",
  [UBLKS_MAX]: "64",
};

function hostWith(files) {
  const root = scratchDir();
  const programs = {
    "apt-get": `if [ "$3" = install ]; then : > ${root}/extra; fi`,
    "dpkg": "",
    "modprobe": `case "$*" in *ublk_drv) [ -e ${root}/extra ];; esac`,
    "mount": `echo "cgroup2 /sys/fs/cgroup cgroup2 rw,$2 0 0" > ${root}/proc/mounts`,
  };
  const scripts = Object.entries(programs).map(([name, body]) => [
    `/bin/${name}`,
    `#!/bin/sh\necho ${name} "$@" >> ${root}/log\n${body}`,
  ]);
  for (const [path, text] of [...Object.entries(files), ...scripts]) {
    mkdirSync(dirname(root + path), { recursive: true });
    writeFileSync(root + path, `${text}\n`, { mode: 0o755 });
  }
  for (const name of ["cat", "grep"]) symlinkSync(`/bin/${name}`, `${root}/bin/${name}`);
  return {
    root,
    read: (path) => readFileSync(root + path, "utf8").trim(),
    async configure() {
      vi.stubEnv("PATH", `${root}/bin`);
      onTestFinished(() => void vi.unstubAllEnvs());
      await configureHost(() => {}, root);
      vi.unstubAllEnvs();
    },
    async warnings() {
      const facts = await gatherTuningFacts(root);
      return Object.keys(TUNING_CHECKS).filter((name) => TUNING_CHECKS[name](facts).status !== "ok");
    },
  };
}

test("a deploy puts right what the doctor finds on a fresh Ubuntu", async () => {
  const host = hostWith(FRESH_UBUNTU);
  expect(await host.warnings()).toEqual(["latency", "tables", "needrestart", "networkd"]);
  await host.configure();
  expect(await host.warnings()).toEqual([]);
  expect(host.read(UBLKS_MAX)).toBe("65536");
  expect(host.read("/log")).toContain(`install --no-install-recommends linux-modules-extra-${Deno.osRelease()}`);
  expect(host.read("/etc/modules-load.d/brood.conf")).toContain("ublk_drv");
});

test("it lowers no limit, keeps a mitigation that the CPU needs, and installs nothing on Debian", async () => {
  const changes = {
    "/etc/os-release": "ID=debian",
    [CONNTRACK_MAX]: "4194304",
    [MULTIHIT]: "KVM: Mitigation",
    [NX]: "Y",
  };
  const host = hostWith({ ...FRESH_UBUNTU, ...changes });
  await host.configure();
  expect([host.read(CONNTRACK_MAX), host.read(NX)]).toEqual(["4194304", "Y"]);
  expect(host.read("/log")).not.toContain("apt-get");
  expect(host.read("/etc/modules-load.d/brood.conf")).not.toContain("ublk_drv");
  expect(await host.warnings()).toEqual([]);
});

test("SMT and KSM are noticed, and left to the operator", async () => {
  const host = hostWith({ "/sys/devices/system/cpu/smt/active": "1", "/sys/kernel/mm/ksm/run": "1" });
  await host.configure();
  expect(await host.warnings()).toEqual(["smt", "ksm"]);
});

test("needrestart's exemption is Perl that matches our service alone", async () => {
  const matches = `print grep { my $unit = $_; grep { $unit =~ /$_/ } keys %{$nrconf{override_rc}} } @ARGV`;
  const units = ["brood.service", "brood-other.service"];
  expect(await run(["perl", "-e", NEEDRESTART_EXEMPTION.text + matches, ...units])).toBe("brood.service");
});
