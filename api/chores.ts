import { runPeriodically } from "../vmm/sys/periodic.ts";
import { collectGarbage } from "./collection.ts";
import { expireDue } from "./sandboxes/expiry.ts";
import { reconcileAll, reconcileDead } from "./sandboxes/reconcile.ts";
import type { Services } from "./services.ts";
import { stockReadyPool } from "./templates/warming.ts";

/** All that the API does unasked. */
export function startChores(services: Services, readyPool: Readonly<Record<string, number>>): AsyncDisposable {
  const { log } = services;
  const chores = new AsyncDisposableStack();
  chores.use(runPeriodically("expire sandboxes", 500, log, () => expireDue(services)));
  chores.use(runPeriodically("record the end of dead VMs", 200, log, () => reconcileDead(services)));
  chores.use(runPeriodically("reconcile the host with the database", 5000, log, () => reconcileAll(services)));
  chores.use(runPeriodically("collect unused layers", 20_000, log, () => collectGarbage(services)));
  chores.use(runPeriodically("stock the ready pool", 2000, log, () => stockReadyPool(services, readyPool)));
  return chores;
}
