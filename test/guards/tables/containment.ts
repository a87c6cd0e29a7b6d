/** A guest that takes all it can, or whose envd is false. */
import { caughtBy, cut, hangsWithout, never, swap } from "../guard.ts";

const LIMITS = "envd/process/limits.ts";
const CGROUP = "vmm/jails/cgroup.ts";
const CONTROL = "vmm/machines/guest-control.ts";
const RELAY = "api/proxy/relay.ts";
const UPSTREAM = "api/proxy/upstream.ts";

export default [
  caughtBy("api/host-state", "a VM runs within limits", {
    "a VM's memory is limited": cut(
      CGROUP,
      "this.#write(\"memory\", [\"memory.limit_in_bytes\", \"memory.max\"], memoryBytes),",
    ),
    "a VM's threads are limited": cut(CGROUP, "this.#write(\"pids\", [\"pids.max\", \"pids.max\"], MAX_TASKS),"),
  }),
  caughtBy("envd/containment", "a fork bomb leaves room for other commands", {
    "one command's processes are limited": swap(LIMITS, "this.#taskLimit(TASKS_PER_MIB.each)", "\"max\""),
    "all commands' processes are limited": swap(LIMITS, "this.#taskLimit(TASKS_PER_MIB.all)", "\"max\""),
  }),
  caughtBy("envd/containment", "a memory hog is killed", {
    "commands leave memory for envd": swap(
      LIMITS,
      "Math.max(availableBytes - RESERVED_BYTES, availableBytes / 2)",
      "\"max\"",
    ),
    "commands run within their limits": cut(LIMITS, "this.#emptySlot().members.write(\"0\");"),
    "the kernel spares envd": swap(LIMITS, "NEVER_KILL = \"-1000\"", "NEVER_KILL = \"0\""),
  }),
  caughtBy("envd/containment", "a full disk is reported as such", {
    "envd reports a full disk": swap("envd/errors.ts", "ENOSPC", "ENOTHING"),
  }),
  caughtBy("envd/output", "with no reader the command never waits", {
    "unread output does not fill envd": swap("envd/process/output.ts", ": this.backlogBytes()", ": Infinity"),
  }),
  caughtBy("storage/daemon", "writes stop at the reserve", {
    "a guest's writes stop at the host's reserve": swap("vmm/layers/disk-space.ts", "this.reserveBytes === 0", "true"),
  }),
  hangsWithout("proxy/false-envd", "a flood on the console is not kept", {
    "a console is trimmed": cut("vmm/host.ts", "trimConsole(jail.home);"),
  }),
  caughtBy("vmm/guest-control", "that hangs", {
    "a call to envd has a deadline": swap(CONTROL, "reject(new Error(`no answer in", "void (new Error(`no answer in"),
  }),
  caughtBy("vmm/guest-control", "that answers at length", {
    "envd's answer has a size": swap(CONTROL, "length > MAX_ANSWER_BYTES", "length > Infinity"),
  }),
  caughtBy("vmm/guest-control", "a build refuses a huge message", {
    "envd's messages to a build have a size": swap(
      "api/templates/guest-commands.ts",
      "readMaxBytes: MAX_MESSAGE_BYTES",
      "readMaxBytes: 2 ** 31",
    ),
  }),
  caughtBy("vmm/guest-control", "metrics that are nonsense", {
    "envd's metrics are checked": swap("vmm/machines/usage-history.ts", "answer.parse(reply)", "reply"),
  }),
  hangsWithout("proxy/hostile-guest", "a guest that never answers is given up", {
    "the proxy gives up on silence": cut(RELAY, "timeout: limits.idleMs,"),
  }),
  hangsWithout("proxy/hostile-guest", "a tunnel that never answers is given up", {
    "the proxy gives up on connecting": swap(UPSTREAM, "() => attempt.abort(), this", "() => {}, this"),
  }),
  caughtBy("proxy/hostile-guest", "sends too long a header", {
    "an answer's headers have a size": swap(RELAY, "maxHeaderSize: limits.headerBytes", "maxHeaderSize: 2 ** 24"),
  }),
  caughtBy("proxy/hostile-guest", "sends too many interim responses", {
    "interim responses are counted": never(RELAY, "++interimResponses > limits.interimResponses"),
  }),
  caughtBy("proxy/hostile-guest", "requests that hang on one port leave envd and other sandboxes free", {
    "requests under way are counted": never(UPSTREAM, "this.#exchanges.size >= this.#maxExchanges"),
  }),
  caughtBy("proxy/streaming", "a reader that stalls holds back the writer", {
    "the proxy holds no more than a reader takes": cut("api/proxy/pump.ts", " || source.pause()"),
  }),
  hangsWithout("proxy/streaming", "a sandbox's death breaks its streams", {
    "a kill ends hanging requests": cut(UPSTREAM, "      upstream.destroy();\n"),
  }),
];
