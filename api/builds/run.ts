/** One build from start to end. */
import { eq } from "drizzle-orm";
import { setImmediate } from "node:timers/promises";
import { throughOutage } from "../db/database.ts";
import { type BuildRow, builds, type Startup } from "../db/schema/index.ts";
import { toApiError } from "../errors.ts";
import type { Base } from "./base.ts";
import { BuildVm } from "./build-vm.ts";
import { BuildCache, type Cached } from "./cache.ts";
import { finalize } from "./finalize.ts";
import type { BuildJob, BuildParts } from "./job.ts";
import { BuildLog, storable } from "./log.ts";
import { markFailed, markReady } from "./records.ts";
import { type Action, effectOf, type Step, titleOf } from "./steps.ts";

export interface BuildPlan {
  teamId: string;
  build: BuildRow;
  base(job: BuildJob): Promise<Base>;
  /** Done to the base before the first step. */
  provision?: Action;
  steps: Step[];
  /** Done after the last step. */
  completion?: Action;
  startCommand?: string;
  readyCommand?: string;
  minFreeDiskMb: number;
  force: boolean;
  /** The same for builds that were asked for in the same words. */
  workId?: string;
}

/** Runs a build that is marked as building, and records how it ends. It never rejects. */
export function runBuild(parts: BuildParts, plan: BuildPlan): Promise<void> {
  const { db, host, queue } = parts;
  const { teamId, build } = plan;
  const { templateId } = build;
  return queue.run(build.id, teamId, async (signal) => {
    const startedMs = performance.now();
    const log = new BuildLog(db, build.id);
    using hold = host.layers.hold();
    const cache = new BuildCache(parts, { teamId, templateId }, hold, signal);
    try {
      signal.throwIfAborted();
      const [result, startup] = await construct({ parts, teamId, templateId, log, cache, hold, signal }, plan);
      log.write(`Built in ${((performance.now() - startedMs) / 1000).toFixed(1)} s`);
      // A client stops reading the log soon after it sees the final status.
      await throughOutage(() => log.flush(), signal);
      await throughOutage(() => markReady(db, build, result, startup), signal);
    } catch (error) {
      await recordFailure(parts, build.id, log, signal.aborted ? signal.reason : error, signal)
        .catch((err) => parts.log.warn({ err, buildId: build.id }, "Cannot record that a build failed"));
    }
  }, plan.workId);
}

async function construct(job: BuildJob, plan: BuildPlan): Promise<[Cached, Startup | undefined]> {
  const { log, signal } = job;
  const { build } = plan;
  const base = await plan.base(job);
  await using vm = new BuildVm(job, { vcpus: build.cpuCount, memoryMiB: build.memoryMb }, base.disk);
  let { defaults } = base;
  let { force } = plan;
  if (plan.provision) {
    log.write("Adding the default user");
    await vm.apply(plan.provision, force);
  }

  for (const [at, step] of plan.steps.entries()) {
    // A long run of steps that need no guest would otherwise hold the thread.
    await setImmediate(undefined, { signal });
    log.begin(`${at + 1}`, `[${at + 1}/${plan.steps.length}] ${titleOf(step)}`);
    force ||= step.force;
    const effect = effectOf(step, defaults);
    if (effect.action) await vm.apply(effect.action, force);
    defaults = { ...defaults, ...effect.defaults };
  }

  log.begin("finalize", "Finishing the template");
  if (plan.completion) await vm.apply(plan.completion, force);
  const names = Object.keys(defaults.env);
  if (names.length > 0) log.write(`Every sandbox will see these variables: ${names.join(" ")}`);

  const { startCommand: command, readyCommand, minFreeDiskMb } = plan;
  const own = { command, readyCommand, user: defaults.user, workdir: defaults.workdir };
  const startup = command ? own : readyCommand ? { ...own, ...base.startup, readyCommand } : base.startup;
  const largest = build.maxCpuCount && build.maxMemoryMb
    ? { vcpus: build.maxCpuCount, memoryMiB: build.maxMemoryMb }
    : undefined;
  return [await finalize(job, vm, { defaults, startup, minFreeDiskMb, largest }, force), startup];
}

async function recordFailure(
  { db, log: serverLog }: BuildParts,
  buildId: string,
  log: BuildLog,
  err: unknown,
  signal: AbortSignal,
): Promise<void> {
  const { code, message: cause } = toApiError(err);
  if (code === "internal") serverLog.error({ err, buildId }, "A build failed");
  const where = { base: "Preparing the base", finalize: "Finishing the template" }[log.step] ?? `Step ${log.step}`;
  const summary = `${where} failed: ${code === "internal" ? `internal error, logged under the id ${buildId}` : cause}`;
  log.write(summary, "error");
  // The log is lost if its template was deleted.
  await throughOutage(() => log.flush(), signal).catch(() => {});
  const message = storable([summary, ...log.tail].join("\n"));
  await throughOutage(() => markFailed(db, eq(builds.id, buildId), { message, code, step: log.step }), signal);
}
