/** The faults, one at a time. Each is undone before the next, and logged so that the model can allow for it. */
import { statfs } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { killIfAlive } from "../../../vmm/jails/cgroup.ts";
import { unmountBelow } from "../../../vmm/sys/mounts.ts";
import { run } from "../../../vmm/sys/run.ts";
import { processesOf, vmsOf } from "../../support/footprint.ts";
import { eventually, SLOWDOWN } from "../../support/server.ts";

export const [DISK_BYTES, RESERVE_BYTES] = [4 * 2 ** 30, 128 * 2 ** 20];
/** For this long after a fault is undone, a call may still fail because of it. */
const AFTERMATH_MS = 3000 * SLOWDOWN;

const isDatabase = ({ command }) => command.includes("postgres");

/** `effect` names what it may do to sandboxes: see `model.ts`. The others must cost nothing but failed calls. */
const FAULTS = {
  "server killed": { inject: ({ server }) => restart(server, "SIGKILL") },
  "server upgraded": { inject: ({ server }) => restart(server, "SIGUSR2") },
  "server stopped": { effect: "stop", inject: ({ server }) => restart(server, "SIGTERM") },
  "storage daemon killed": { inject: killing(({ command }) => /^\S*deno .*storage/.test(command)) },
  "any helper process killed": { inject: killing((process) => !process.isVm && !isDatabase(process)) },
  "database killed": { inject: killing(({ command }) => command.includes("bin/postgres")) },
  "database's child killed": { inject: killing(({ command }) => command.startsWith("postgres:")) },
  "any hypervisor killed": { effect: "vmLoss", inject: killing(({ isVm }) => isVm) },
  "a sandbox's VM killed": {
    effect: "vmLoss",
    async inject({ server, dice }, entry) {
      const [sandboxId, vm] = dice.pick([...await vmsOf(server)].filter(([id]) => id !== "")) ?? [];
      entry.sandboxId = sandboxId ?? "none";
      if (vm) killIfAlive(vm.pid);
    },
  },
  "every process killed": {
    effect: "vmLoss",
    async inject({ server }) {
      await server.stop("SIGKILL");
      await eventually(async () => {
        const left = await processesOf(server);
        for (const { pid } of left) killIfAlive(pid);
        expect(left).toEqual([]);
      });
      await unmountBelow(server.runDir);
      await server.start();
    },
  },
  "disk at its reserve": { inject: (rig) => fillDisk(rig, RESERVE_BYTES + rig.dice.below(4 * 2 ** 20)) },
  "disk quite full": { inject: (rig) => fillDisk(rig, 0) },
  "object store away": {
    async inject({ s3, dice }) {
      s3.hang();
      await sleep(5000 + dice.below(15_000));
      s3.recover();
    },
  },
};

function killing(isCandidate) {
  return async ({ server, dice }) => {
    const victim = dice.pick((await processesOf(server)).filter(isCandidate));
    if (victim) killIfAlive(victim.pid);
  };
}

async function restart(server, signal) {
  await server.stop(signal);
  await server.start();
}

/** The disk is a tmpfs, which is much quicker to shrink than to fill. */
async function fillDisk({ server: { dataDir }, dice }, freeBytes) {
  const resize = (bytes) => run(["mount", "-o", `remount,size=${bytes}`, dataDir]);
  await eventually(async () => {
    const { blocks, bfree, bsize } = await statfs(dataDir);
    // This fails if more has been written meanwhile than the new size holds.
    await resize((blocks - bfree) * bsize + freeBytes);
  });
  await sleep(4000 + dice.below(6000));
  await resize(DISK_BYTES);
}

export class Faults {
  /** `{ name, effect, sandboxId, endMs }`. Without a sandbox, the effect may have reached any. */
  log = [];

  constructor(private rig, private note) {}

  /** Goes through all the faults in a shuffled order, again and again. */
  async injectUntil(isOver) {
    const { server, dice } = this.rig;
    while (true) {
      for (const name of dice.shuffled(Object.keys(FAULTS))) {
        await sleep(AFTERMATH_MS + dice.below(6000) * SLOWDOWN);
        if (isOver()) return;
        const entry = { name, effect: FAULTS[name].effect, endMs: Infinity };
        this.log.push(entry);
        this.note(`FAULT ${name}`);
        await FAULTS[name].inject(this.rig, entry);
        await eventually(async () => expect((await server.request("GET", "/health")).status, name).toBe(204), 120_000);
        entry.endMs = Date.now() + AFTERMATH_MS;
        this.note(`FAULT over: ${name} ${entry.sandboxId ?? ""}`);
      }
    }
  }

  anySince(sinceMs) {
    return this.log.some(({ endMs }) => endMs >= sinceMs);
  }

  effectsOn(id, sinceMs) {
    return this.log.filter(({ effect, endMs, sandboxId = id }) => effect && endMs >= sinceMs && sandboxId === id)
      .map(({ effect }) => effect);
  }
}
