import type { Sandbox } from "e2b";
import { settleAll } from "../../vmm/sys/settle.ts";
import type { Session } from "../session.ts";
import type { Memory } from "./report.ts";
import type { BenchSandboxes } from "./sandboxes.ts";

const FORKS = 8;

interface Reading {
  bytes: number;
  running: number;
  /** Guests in the ready pool, whose memory counts too. */
  pooled: number;
}

/** How much the memory of the server's VMs grows for each fork of `parent` that has run a command. */
export async function measureMemory(session: Session, sandboxes: BenchSandboxes, parent: Sandbox): Promise<Memory> {
  const before = await readMetrics(session);
  if (!before) return { bytesPerSandbox: null, whyNot: "it needs an admin key" };
  const children = await sandboxes.fork(parent, FORKS);
  await settleAll(children.map((child) => child.commands.run("true")));
  const after = await readMetrics(session);
  await settleAll(children.map((child) => child.kill()));
  if (after?.running !== before.running + FORKS) {
    return { bytesPerSandbox: null, whyNot: "other sandboxes came or went, or the URL leads to several nodes" };
  }
  const addedVms = FORKS + Math.max(0, after.pooled - before.pooled);
  return { bytesPerSandbox: Math.round((after.bytes - before.bytes) / addedVms) };
}

async function readMetrics({ api }: Session): Promise<Reading | undefined> {
  const { data } = await api.GET("/metrics", { parseAs: "text" });
  if (data === undefined) return undefined;
  const sumOf = (series: string): number =>
    data.split("\n").filter((line) => line.startsWith(series))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  return {
    bytes: sumOf("brood_vm_memory_bytes{"),
    running: sumOf(`brood_sandboxes{state="running"}`),
    pooled: sumOf(`brood_pool_size{pool="ready_sandboxes"}`),
  };
}
