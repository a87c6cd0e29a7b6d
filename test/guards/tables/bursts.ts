/** Admission, the queue, and retries. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const ADMISSION = "vmm/machines/admission.ts";
const CREATE = "api/sandboxes/create.ts";

export default [
  caughtBy("vmm/admission", "holds two, then waits", {
    "admission counts CPUs": swap(ADMISSION, "<= capacity.vcpus", "<= Infinity"),
    "admission counts memory": swap(ADMISSION, "<= capacity.memoryMiB", "<= Infinity"),
    "a wait for room ends": never(ADMISSION, "hasWaitedOut(queue[0])"),
  }),
  caughtBy("vmm/admission", "really short of memory", {
    "admission heeds the host's real memory": cut(ADMISSION, "&& !this.isLowOnMemory()"),
  }),
  caughtBy("vmm/admission", "tenants take turns", {
    "teams take turns": swap(ADMISSION, "this.#queues.delete(tenant);", "if (!queue[1]) this.#queues.delete(tenant);"),
    "starts at once are counted": never(ADMISSION, "this.#starting >= this.limits.concurrentStarts"),
  }),
  caughtBy("vmm/admission", "a full queue turns away the tenant that fills it", {
    "the queue has a length": never(ADMISSION, "this.queued > queueLength"),
    "the longest queue gives way": swap(ADMISSION, "b.length > a.length ? b : a", "b"),
  }),
  caughtBy("vmm/admission", "could never fit", {
    "a guest with too much memory is refused": never(ADMISSION, "shape.memoryMiB > largest.memoryMiB"),
    "a guest with too many vCPUs is refused": never(ADMISSION, "shape.vcpus > largest.vcpus"),
  }),
  caughtBy("api/host-state", "a start waits in its team's queue", {
    "a create queues as its team": swap(CREATE, "tenant: plan.teamId", "tenant: \"\""),
    "a resume queues as its team": swap("api/sandboxes/pause.ts", "tenant: row.teamId", "tenant: \"\""),
    "a busy host answers 429": swap("api/errors.ts", "busy: 429", "busy: 500"),
    "a 429 has Retry-After": swap("api/app.ts", "c.header(\"Retry-After\", \"1\")", "{}"),
    "a 429 may be retried": swap("api/errors.ts", "retry: cause.code === \"busy\"", "retry: false"),
  }),
  caughtBy("api/host-state", "nothing is started or uploaded", {
    "admission heeds the disk": never("vmm/snapshots/layer-store.ts", "this.freeBytes() <= 0"),
    "an upload stops at the disk's reserve": cut("api/routes/builds.ts", "reserve.assertRoomFor(chunk.length);"),
  }),
  caughtBy("vmm/admission", "overcommit", {
    "memory overcommit is a setting": cut("vmm/machines/host-capacity.ts", " * settings.memoryOvercommit"),
    "CPU overcommit is a setting": cut("vmm/machines/host-capacity.ts", " * settings.cpuOvercommit"),
  }),
  caughtBy("api/sandboxes", "an Idempotency-Key makes one sandbox", {
    "an Idempotency-Key makes one sandbox": swap(CREATE, "{ ...plan, idempotencyKey, requestHash }", "plan"),
    "an Idempotency-Key fits one request": swap(CREATE, "row.requestHash === requestHash", "true"),
  }),
  caughtBy("api/database", "a create whose answer is lost", {
    "a retry gets no lost sandbox": never(CREATE, "await wasLost(services, row)"),
  }),
  caughtBy("api/sandboxes", "an unknown template ... is refused by name", {
    "other errors forbid a retry": swap("api/app.ts", "error.options.retry ?? false", "true"),
  }),
];
