import { setTimeout as sleep } from "node:timers/promises";
import { run } from "../../vmm/sys/run.ts";
import { isHealthy } from "./health.ts";
import type { Deployment } from "./installation.ts";
import type { Service } from "./rollout.ts";
import { parseSettings } from "./settings-file.ts";

const UNIT = "brood.service";
const POLL_MS = 500;
const HANDOVER_TIMEOUT_MS = 60_000;
const MAX_FAILED_STARTS = 3;

export class SystemdService implements Service {
  constructor(private readonly healthTimeoutMs: number) {}

  /** Never `systemctl restart`, which would pause every sandbox. */
  async replaceServer(): Promise<void> {
    await run(["systemctl", "daemon-reload"]);
    await run(["systemctl", "enable", UNIT]);
    const { pid } = await status();
    if (pid !== 0) {
      await signalServer("SIGUSR2");
      const deadline = Date.now() + HANDOVER_TIMEOUT_MS;
      while ((await status()).pid === pid) {
        // Sandboxes survive a crash just as well.
        if (Date.now() > deadline) await signalServer("SIGKILL");
        await sleep(POLL_MS);
      }
    }
    await run(["systemctl", "start", UNIT]);
  }

  async waitUntilHealthy(deployment: Deployment): Promise<void> {
    const startedAt = Date.now();
    const before = await status();
    while (!await this.isServing(deployment)) {
      const isLooping = (await status()).restarts - before.restarts >= MAX_FAILED_STARTS;
      if (isLooping || Date.now() - startedAt > this.healthTimeoutMs) {
        const since = `--since=@${Math.floor(startedAt / 1000)}`;
        const log = await run(["journalctl", "--unit", UNIT, since, "--lines=30", "--output=cat"]).catch(() => "");
        const fault = isLooping ? "it keeps exiting" : `/health did not give 204 in ${this.healthTimeoutMs / 1000} s`;
        throw new Error(`${fault}. Its log ends:\n${log}`);
      }
      await sleep(POLL_MS);
    }
  }

  async isServing({ release, settings }: Deployment): Promise<boolean> {
    const { pid } = await status();
    const commandLine = await Deno.readTextFile(`/proc/${pid}/cmdline`).catch(() => "");
    return commandLine.includes(`/releases/${release}/`) && await isHealthy((await parseSettings(settings)).listen);
  }

  async stop(): Promise<void> {
    await run(["systemctl", "disable", "--now", UNIT]);
  }
}

async function status(): Promise<{ pid: number; restarts: number }> {
  const text = await run(["systemctl", "show", "--property=MainPID,NRestarts", UNIT]);
  const property = (name: string) => Number(text.match(new RegExp(`^${name}=(\\d+)`, "m"))?.[1] ?? 0);
  return { pid: property("MainPID"), restarts: property("NRestarts") };
}

/** The server may have just exited by itself. */
async function signalServer(signal: string): Promise<void> {
  await run(["systemctl", "kill", "--kill-who=main", `--signal=${signal}`, UNIT]).catch(() => {});
}
