/** Why a sandbox ended. */
import { caughtBy, never, swap } from "../guard.ts";

const ENDING = "vmm/jails/ending.ts";

export default [
  caughtBy("lifecycle/endings", "is reported as ... killed", {
    "a kill is told": swap("api/routes/sandboxes.ts", "\"killed\"", "\"host_fault\""),
  }),
  caughtBy("lifecycle/endings", "is reported as ... timed_out", {
    "a timeout is told": swap("api/sandboxes/expiry.ts", "\"timed_out\"", "\"killed\""),
  }),
  caughtBy("lifecycle/endings", "is reported as ... out_of_memory", {
    "the host's OOM killer is told": never(ENDING, "await cgroup.wasKilledForMemory()"),
  }),
  caughtBy("lifecycle/endings", "is reported as ... guest_panic", {
    "a panic is told": swap(ENDING, "if (panic)", "if (false)"),
  }),
  caughtBy("lifecycle/endings", "is reported as ... host_fault", {
    "a host fault is told": swap(ENDING, "{ reason: \"host_fault\"", "{ reason: \"guest_shutdown\""),
  }),
  caughtBy("vmm/ending", "a console that ends", {
    "a panic for lack of memory is told": never(ENDING, "/memory/i.test(panic)"),
    "a shutdown is told": swap(ENDING, "if (shutdown)", "if (false)"),
  }),
  caughtBy("lifecycle/endings", "the reason is kept for a day", {
    "the reason is kept for a day": swap("api/collection.ts", "24 * 3600_000", "0"),
  }),
];
