/** The benchmark's measurements. Half of its time goes to latency, and half to throughput. */
import { unwrap } from "../../openapi/client.ts";
import packageJson from "../../package.json" with { type: "json" };
import { messageOf } from "../../vmm/sys/errors.ts";
import { withProgress } from "../progress.ts";
import type { Session } from "../session.ts";
import { measureMemory } from "./memory.ts";
import { latencyOf, type Operation, OPERATIONS, type Report, type Throughput } from "./report.ts";
import { BenchSandboxes } from "./sandboxes.ts";

export interface BenchOptions {
  template: string;
  /** In seconds. */
  duration: number;
  concurrency: number[];
}

/** However slow the server. */
const MIN_ROUNDS = 3;

/** `signal` is heeded between calls only, so that no create is still under way when the sandboxes are removed. */
export async function measure(session: Session, options: BenchOptions, signal: AbortSignal): Promise<Report> {
  const { template, duration, concurrency } = options;
  const measuredAt = new Date().toISOString();
  // Only an admin key gets an answer.
  const { data: nodes = null } = await session.api.GET("/nodes");
  await using sandboxes = new BenchSandboxes(session, template);

  // Untimed, since a template's first use may have to build it.
  const first = await withProgress(`Starting ${template}`, sandboxes.create());
  const { cpuCount, memoryMB } = await first.getInfo();
  await first.commands.run("true");
  const memory = await withProgress("Measuring memory", measureMemory(session, sandboxes, first));
  await first.kill();

  const halfMs = duration * 1000 / 2;
  const latency = await withProgress("Measuring latency", measureLatency(session, sandboxes, halfMs, signal));
  const throughput: Throughput[] = [];
  for (const clients of concurrency) {
    const measuring = measureThroughput(sandboxes, clients, halfMs / concurrency.length, signal);
    throughput.push(await withProgress(`Creating ${clients} at once`, measuring));
  }
  const sandbox = { template, cpuCount, memoryMB };
  return { measuredAt, clientVersion: packageJson.version, nodes, sandbox, latency, throughput, memory };
}

/** Takes one sandbox after another through its life. */
async function measureLatency(
  { api }: Session,
  sandboxes: BenchSandboxes,
  budgetMs: number,
  signal: AbortSignal,
): Promise<Report["latency"]> {
  const samplesMs = new Map(OPERATIONS.map((operation) => [operation, [] as number[]]));
  async function timed<Result>(operation: Operation, work: () => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    const startMs = performance.now();
    const result = await work();
    samplesMs.get(operation)!.push(performance.now() - startMs);
    return result;
  }

  const endMs = performance.now() + budgetMs;
  for (let round = 0; round < MIN_ROUNDS || performance.now() < endMs; round++) {
    await timed("health", () => unwrap(api.GET("/health")));
    const sandbox = await timed("firstResult", async () => {
      const created = await timed("create", () => sandboxes.create());
      await created.commands.run("true");
      return created;
    });
    await timed("pause", () => sandbox.pause());
    const resumed = await timed("resume", () => sandboxes.resume(sandbox));
    const [child] = await timed("fork", () => sandboxes.fork(resumed, 1));
    await Promise.all([child.kill(), resumed.kill()]);
  }
  const entries = [...samplesMs].map(([operation, samples]) => [operation, latencyOf(operation, samples)]);
  return Object.fromEntries(entries);
}

/** Each client creates a sandbox, kills it and starts again, so the rate is one that the server can keep up. */
async function measureThroughput(
  sandboxes: BenchSandboxes,
  clients: number,
  budgetMs: number,
  signal: AbortSignal,
): Promise<Throughput> {
  const startMs = performance.now();
  let creates = 0;
  const outcomes = await Promise.allSettled(Array.from({ length: clients }, async () => {
    do {
      await (await sandboxes.create()).kill();
      creates++;
    } while (performance.now() < startMs + budgetMs && !signal.aborted);
  }));
  signal.throwIfAborted();
  const createsPerSecond = creates / (performance.now() - startMs) * 1000;
  // A host too small for this many is a finding, and no reason to lose the other figures.
  const errors = outcomes.flatMap((outcome) => outcome.status === "rejected" ? [messageOf(outcome.reason)] : []);
  return { concurrency: clients, creates, createsPerSecond, failures: errors.length, firstError: errors.at(0) };
}
