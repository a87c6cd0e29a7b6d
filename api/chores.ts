import { startChore } from "../vmm/sys/chore.ts";
import { collectGarbage } from "./collection.ts";
import { expireDue } from "./sandboxes/expiry.ts";
import { reconcileAll, reconcileDead } from "./sandboxes/reconcile.ts";
import type { Services } from "./services.ts";
import { stockReadyPool } from "./templates/warming.ts";

/** All that the API does unasked. */
export function startChores(services: Services, readyPool: Readonly<Record<string, number>>): AsyncDisposable {
  const { log } = services;
  const chores = new AsyncDisposableStack();
  chores.use(startChore("expire sandboxes", 500, log, () => expireDue(services)));
  chores.use(startChore("record the end of dead VMs", 200, log, () => reconcileDead(services)));
  chores.use(startChore("reconcile the host with the database", 5000, log, () => reconcileAll(services)));
  chores.use(startChore("collect unused layers", 20_000, log, () => collectGarbage(services)));
  chores.use(startChore("stock the ready pool", 2000, log, () => stockReadyPool(services, readyPool)));
  return chores;
}
