import { SLOWDOWN } from "./server.ts";

/** Options for `create`, `connect` and `fork`, so that nothing times out on a slow machine. */
export const PATIENT = { timeoutMs: 1_800_000 * SLOWDOWN, requestTimeoutMs: 600_000 * SLOWDOWN };

/** What a command prints, trimmed. */
export async function sh(sandbox, command, options = {}) {
  return (await sandbox.commands.run(command, { timeoutMs: 0, requestTimeoutMs: 0, ...options })).stdout.trim();
}

/** Starts a process that holds a number in its memory and nowhere else. */
export async function startCounter(sandbox, value) {
  await sh(sandbox, "mkfifo /tmp/add /tmp/sum");
  const loop = `n=${value}; while :; do read -r step </tmp/add; echo $((n += step)) >/tmp/sum; done`;
  await (await sandbox.commands.run(loop, { background: true, timeoutMs: 0 })).disconnect();
}

export async function addToCounter(sandbox, step) {
  return Number(await sh(sandbox, `echo ${step} >/tmp/add; read -r n </tmp/sum; echo $n`));
}

/** The children, or the first child's error. */
export async function forkAll(sandbox, count) {
  const children = await sandbox.fork({ count, ...PATIENT });
  for (const child of children) if (child instanceof Error) throw child;
  return children;
}
