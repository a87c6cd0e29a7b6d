/** A worker that asks for `/health` until told to stop. On the benchmark's own thread it would time that thread too. */
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { runPromptly } from "../../vmm/sys/scheduling.ts";

const INTERVAL_MS = 10;

async function timeOneMs() {
  const startedMs = performance.now();
  const { status } = await fetch(`${workerData.url}/health`);
  if (status !== 204) throw new Error(`/health answered ${status}`);
  return performance.now() - startedMs;
}

// Else it would time its own wait for a core.
runPromptly();
let isDone = false;
parentPort.once("message", () => isDone = true);
await timeOneMs();
parentPort.postMessage("ready");

// Probes do not wait for each other, so a stall delays many.
const probes = [];
for (; !isDone; await sleep(INTERVAL_MS)) probes.push(timeOneMs());
parentPort.postMessage(await Promise.all(probes));
