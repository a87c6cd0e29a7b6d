import type { AdmissionLimits } from "./admission.ts";

/** Firecracker's limit. */
const MAX_VCPUS = 32;

export interface AdmissionSettings {
  /** How many times the host's memory and cores may be promised to guests. */
  memoryOvercommit: number;
  cpuOvercommit: number;
  queueLength: number;
  fullWaitMs: number;
}

export function admissionLimits(settings: AdmissionSettings): AdmissionLimits {
  const cores = navigator.hardwareConcurrency;
  const hostMiB = Math.floor(Deno.systemMemoryInfo().total / 2 ** 20);
  const vcpus = Math.floor(cores * settings.cpuOvercommit);
  const memoryMiB = Math.floor(hostMiB * settings.memoryOvercommit);
  return {
    capacity: { vcpus, memoryMiB },
    largest: { vcpus: Math.min(vcpus, MAX_VCPUS), memoryMiB: Math.min(memoryMiB, hostMiB) },
    // Enough to keep the cores busy. More would only make every start of a burst as slow as its last.
    concurrentStarts: 2 * cores,
    queueLength: settings.queueLength,
    fullWaitMs: settings.fullWaitMs,
  };
}
