/** The limits, and the verdict on each. */
import { cpus } from "node:os";
import { SLOWDOWN } from "../support/server.ts";

/** What is divided by what, and the most that it may be. */
const ratiosFor = (hypervisor) => ({
  create: ["create", "F", 1.25],
  createHost: ["createHost", "H", hypervisor === "qemu" ? 0.5 : 1.5],
  createPooled: ["createPooled", "FBesidePooled", 0.25],
  resume: ["resume", "FBesideResume", 1.5],
  pause: ["pause", "pauseFloor", 1.5],
  pauseLargeGuest: ["pauseIdle4GiB", "pauseIdle512MiB", 1.5],
  stallAfterWrites: ["afterDiskWrites.stall", "afterMemoryWrites.stall", 1.25],
  fork16: ["fork16", "F16", 1.1],
  createAt100: ["createAt100", "createAlone", 1.25],
  diskRead: ["diskReadUs", "diskReadFloorUs", 1.25],
  proxy: ["downloadProxied", "downloadDirect", 1.25],
  firstResult: ["firstResult", "N", 1.3],
  firstResultDefault: ["firstResultDefault", "commandWarm", 1.75],
  pauseDirty: ["pauseDirty", "pauseDirtyFloor", 1.25],
  upload: ["upload32MiB", "download32MiB", 1.5],
  createWithVolume: ["createWithVolume", "createWithoutVolume", 1.25],
  volumeRead: ["volumeRead", "rootDiskRead", 2],
  ruleDownload: ["downloadUnderRule", "downloadWithoutRule", 2],
  storageTwoCores: ["twoReadersMs", "oneReaderMs", 1.3],
});
/** The lab slows host and guest alike, and has limits of its own. */
const LAB_LIMITS = { create: 1.5, resume: 1.5, pause: 1.5, fork16: 1.5 };
const LIMITS = {
  idleGuestMiB: 8,
  idleCpuPercent: 1,
  hostThreadMs: 2,
  hostCpuMs: 15,
  healthP99Ms: 20,
  ruleRequestMs: 1,
  healthUnderRuleP99Ms: 10,
  collectionHealthP99Ms: 50,
  wrongSignatureMs: 10,
  snapshotPageMs: 50,
};
const PROMISES_MS = { create: 50, resume: 50, pause: 100 };

export function report(samples, { name, version, accelerator }, json) {
  const figure = (value) => value.toFixed(value < 100 ? 2 : 0).padStart(9);
  const verdict = (label, value, limit) =>
    console.log(`${label.padEnd(28)}${figure(value)}   at most ${limit}: ${value <= limit ? "holds" : "MISSED"}`);
  console.log(
    `\n${name} ${version} on ${accelerator}; ${cpus().length} x ${cpus()[0].model}; Linux ${Deno.osRelease()}\n`,
  );
  console.log(`${"ms, unless named".padEnd(28)}      p50      p99  samples`);
  for (const { name, p50, p99, count } of samples.table()) {
    console.log(
      `${name.replace(/^(create|pause|pauseDirty|resume|command|F|healthP99Ms)\./, "  $1.").padEnd(28)}${figure(p50)}${
        figure(p99)
      }${String(count).padStart(9)}`,
    );
  }

  console.log();
  const ratios = {};
  for (const [key, [ours, floor, limit]] of Object.entries(ratiosFor(name))) {
    if (samples.p50(ours) && samples.p50(floor)) {
      verdict(key, ratios[key] = samples.p50(ours) / samples.p50(floor), SLOWDOWN > 1 && LAB_LIMITS[key] || limit);
    }
  }
  const isHardware = accelerator === "kvm" && SLOWDOWN === 1;
  for (const [key, limit] of Object.entries({ ...LIMITS, ...isHardware && PROMISES_MS })) {
    if (samples.p50(key) !== undefined) verdict(key in LIMITS ? key : `${key}, ms`, samples.p50(key), limit);
  }
  if (!isHardware) console.log("The 50 and 100 ms promises are judged only on hardware KVM.");

  const figures = Object.fromEntries(samples.table().map(({ name, p50 }) => [name, p50]));
  if (samples.p50("F")) {
    figures.envdShareOfF = 1 - samples.p50("F.kernelAnswers") / samples.p50("F");
    console.log(
      `envd's share of F, from the guest kernel's first answer to envd's: ${Math.round(100 * figures.envdShareOfF)}%`,
    );
  }
  if (json) {
    console.log(
      JSON.stringify({ ratios, figures }, (_, value) => typeof value === "number" ? Number(value.toFixed(3)) : value),
    );
  }
}
