/** What `brood bench` finds. `--json` prints a `Report` as it is, so its fields only grow. */
import type { Schemas } from "../../openapi/client.ts";
import { formatTable } from "../output.ts";
import { formatSize, MIB } from "../units.ts";

export const OPERATIONS = ["create", "firstResult", "pause", "resume", "fork", "health"] as const;
export type Operation = typeof OPERATIONS[number];

/** For the median, on hardware KVM. */
const AIMS_MS: Partial<Record<Operation, number>> = { create: 50, resume: 50, pause: 100 };
const LABELS: Partial<Record<Operation, string>> = { firstResult: "first result", health: "GET /health" };

export interface Report {
  measuredAt: string;
  clientVersion: string;
  /** The server's hosts. Null without an admin key. */
  nodes: Schemas["Node"][] | null;
  sandbox: { template: string; cpuCount: number; memoryMB: number };
  latency: Record<Operation, Latency>;
  throughput: Throughput[];
  memory: Memory;
}

export interface Latency {
  p50Ms: number;
  p99Ms: number;
  samples: number;
  aimMs?: number;
}

export interface Throughput {
  concurrency: number;
  creates: number;
  createsPerSecond: number;
  /** A client stops at its first. */
  failures: number;
  firstError?: string;
}

export type Memory = { bytesPerSandbox: number } | { bytesPerSandbox: null; whyNot: string };

/** By nearest rank, so with under 100 samples p99 is the slowest. */
export function latencyOf(operation: Operation, samplesMs: readonly number[]): Latency {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const percentile = (percent: number): number => sorted[Math.ceil(sorted.length * percent / 100) - 1];
  return { p50Ms: percentile(50), p99Ms: percentile(99), samples: sorted.length, aimMs: AIMS_MS[operation] };
}

export function formatReport({ nodes, sandbox, latency, throughput, memory }: Report): string {
  const latencyTable = formatTable([...OPERATIONS], {
    "CALL": (operation) => LABELS[operation] ?? operation,
    "P50": (operation) => `${latency[operation].p50Ms.toFixed(1)} ms`,
    "P99": (operation) => `${latency[operation].p99Ms.toFixed(1)} ms`,
    "SAMPLES": (operation) => latency[operation].samples,
    "AIM FOR P50": (operation) => verdictOn(latency[operation]),
  });
  const throughputTable = formatTable(throughput, {
    "AT ONCE": ({ concurrency }) => concurrency,
    "CREATES A SECOND": ({ createsPerSecond }) => createsPerSecond.toFixed(1),
    "CREATES": ({ creates }) => creates,
    "FAILURES": ({ failures, firstError }) => firstError ? `${failures} (${firstError})` : failures,
  });
  const perSandbox = memory.bytesPerSandbox === null
    ? `not measured, since ${memory.whyNot}`
    : formatSize(memory.bytesPerSandbox);
  return [
    [
      ...nodes?.map(describeNode) ?? ["Host: only an admin key may see it"],
      `Sandbox: ${sandbox.template}, ${sandbox.cpuCount} vCPU, ${formatSize(sandbox.memoryMB * MIB)}`,
    ],
    latencyTable,
    throughputTable,
    [`Memory for each sandbox: ${perSandbox}`],
  ].map((lines) => lines.join("\n")).join("\n\n");
}

function verdictOn({ p50Ms, aimMs }: Latency): string | undefined {
  return aimMs === undefined ? undefined : `${aimMs} ms: ${p50Ms <= aimMs ? "met" : "missed"}`;
}

function describeNode({ version, hypervisor, platform, metrics }: Schemas["Node"]): string {
  const emulated = platform?.accelerator === "tcg" ? " (emulated, and the aims are for hardware KVM)" : "";
  const machine = `${metrics.cpuCount} CPUs, ${formatSize(metrics.memoryTotalBytes)}`;
  return `Host: ${machine}, Brood ${version} on ${hypervisor}${emulated}`;
}
