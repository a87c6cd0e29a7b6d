import type { BirpcReturn } from "birpc";
import { pathToFileURL } from "node:url";
import type { Shape } from "../hypervisor/hypervisor.ts";
import { VmmError } from "../sys/errors.ts";
import { entryPoint } from "../sys/package-files.ts";
import { openChannel } from "./channel.ts";
import type { ActivitySample, Adoption, FormerVm, JailFacts, Runner } from "./runner.ts";
import type { RunnerListener, RunnerServices, RunnerSettings } from "./thread.ts";

/** A thread spends part of each start waiting in the kernel, so even a small host has a few. */
const THREADS = Math.min(16, Math.max(3, Math.ceil(navigator.hardwareConcurrency / 8)));

export const DESTROYED: Error = new Error("The VM was destroyed");

type RemoteRunner = BirpcReturn<Runner, object>;

/** A jailed hypervisor process, which has no guest until its runner is told to boot or restore one. */
export interface VmProcess extends JailFacts {
  /** Takes `id` first in each call. */
  runner: Omit<RemoteRunner, "spawn" | "adopt" | "destroy" | "detach">;
  /** Aborts when the process ends, with an error that quotes its last output. */
  exited: AbortSignal;
  /** Ends the process and removes its jail. */
  destroy(): Promise<void>;
}

/** The threads that run the VMs, so that the API's thread only decides. An error that one does not catch ends the server. */
export class Runners {
  readonly #threads: { worker: Worker; runner: RemoteRunner }[] = [];
  readonly #exits = new Map<string, AbortController>();
  #turn = 0;

  private constructor(private readonly services: RunnerServices) {}

  /** The threads share `idleNamespaces` between them. */
  static async open(settings: RunnerSettings, services: RunnerServices): Promise<Runners> {
    const runners = new Runners(services);
    const idleNamespaces = Math.ceil(settings.idleNamespaces / THREADS);
    await Promise.all(Array.from({ length: THREADS }, () => runners.#startThread({ ...settings, idleNamespaces })));
    return runners;
  }

  async spawn(shape: Shape, version: string, purpose: "boot" | "restore", driveCount = 0): Promise<VmProcess> {
    const runner = this.#next();
    return this.#track(runner, await runner.spawn(shape, version, purpose, driveCount));
  }

  async adopt(id: string, record: FormerVm): Promise<Adoption<VmProcess>> {
    const runner = this.#next();
    const { jail, failure } = await runner.adopt(id, record);
    return { jail: jail && this.#track(runner, jail), failure };
  }

  async activity(): Promise<ActivitySample[]> {
    if (this.#exits.size === 0) return [];
    return (await Promise.all(this.#threads.map(({ runner }) => runner.activity()))).flat();
  }

  async reportEgress(): Promise<void> {
    if (this.#exits.size > 0) await Promise.all(this.#threads.map(({ runner }) => runner.reportEgress()));
  }

  /** Ends the threads. The VMs keep running, and calls under way are never answered, as in a crash. */
  async close(): Promise<void> {
    await Promise.all(
      this.#threads.splice(0).map(async ({ worker, runner }) => {
        await runner.detach();
        worker.terminate();
      }),
    );
  }

  #startThread(settings: RunnerSettings): Promise<void> {
    const worker = new Worker(pathToFileURL(entryPoint("runner")), { type: "module", name: "runner" });
    const { promise, resolve: ready } = Promise.withResolvers<void>();
    const listener: RunnerListener = {
      ...this.services,
      ready,
      exited: (id, message) => this.#exits.get(id)?.abort(new VmmError("unavailable", message)),
    };
    this.#threads.push({ worker, runner: openChannel<Runner>(worker, listener) });
    worker.postMessage(settings);
    return promise;
  }

  #next(): RemoteRunner {
    if (this.#threads.length === 0) throw new VmmError("unavailable", "The server is shutting down");
    return this.#threads[this.#turn++ % this.#threads.length].runner;
  }

  #track(runner: RemoteRunner, jail: JailFacts): VmProcess {
    const exit = new AbortController();
    this.#exits.set(jail.id, exit);
    const destroy = async (): Promise<void> => {
      this.#exits.delete(jail.id);
      await runner.destroy(jail.id).finally(() => exit.abort(DESTROYED));
    };
    return { ...jail, runner, exited: exit.signal, destroy };
  }
}
