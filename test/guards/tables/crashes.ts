/** A crash of the server, a power cut, and an outage of the database. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const MACHINES = "vmm/machines/machines.ts";
const RECONCILE = "api/sandboxes/reconcile.ts";
const STORE = "vmm/snapshots/layer-store.ts";

export default [
  caughtBy("lifecycle/restart", "SIGKILL ... the VMs run on, and the next server adopts them", {
    "running VMs are adopted": swap("vmm/jails/jails.ts", "!(await cgroup.pids()).includes(pid)", "true"),
  }),
  caughtBy("api/host-state", "adoption sweeps", {
    "half-made jails are swept": cut(MACHINES, "await jails.sweep(id);"),
    "disks without a VM are released": never(MACHINES, "!this.#byId.has(owner)"),
  }),
  caughtBy("lifecycle/crash", "a crash at each step of ... create", {
    "VMs without a sandbox are ended": cut(
      RECONCILE,
      "await Promise.all(orphans.map((machine) => machine.destroy()));",
    ),
  }),
  caughtBy("api/host-state", "adoption thaws", {
    "a half-done pause is rolled back": cut(RECONCILE, "if (machine !== resident) await machine.recover();"),
  }),
  caughtBy("lifecycle/restart", "a second server is refused", {
    "a second server is refused": never("cli/data-dir.ts", "!await lock.tryLock(true)"),
  }),
  caughtBy("api/host-state", "is recorded unless it is on stable storage", {
    "a pause is synced first": cut("api/sandboxes/pause.ts", "await capture.sync();"),
    "a snapshot is synced first": cut("api/sandboxes/branch.ts", "await capture.sync();"),
    "a build is synced first": cut("api/builds/cache.ts", "await host.layers.sync(layersOf(manifest));"),
    "a built-in template is synced first": cut("api/templates/built-in.ts", "await capture.sync();"),
    "a capture syncs all its layers": swap(
      "vmm/machines/machine.ts",
      "layers.sync(layersOf(manifest))",
      "layers.sync(manifest.disk.layers)",
    ),
  }),
  caughtBy("vmm/layer-store", "a sync reaches", {
    "a sync reaches each layer": swap(STORE, "file.sync()", "Promise.resolve()"),
    "a sync reaches the directory": cut(STORE, "syncPath(this.dir), "),
  }),
  caughtBy("api/database", "an outage gives 503s", {
    "an outage gives 503": never("api/errors.ts", "isOutage(cause)"),
    "traffic flows through an outage": cut("api/sandboxes/locator.ts", "if (running) return running;"),
  }),
  caughtBy("api/database", "a commit whose answer is lost loses no state", {
    "a pause in doubt loses nothing": never(RECONCILE, "resident?.id === row.machineId"),
  }),
];
