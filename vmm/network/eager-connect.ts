import { connect, type Socket } from "node:net";

/** By then TCP has repeated the first attempt itself. */
const LAST_ATTEMPT_MS = 1000;

/**
 * Connects to a guest that has only just been restored. Its tap drops packets until the kernel has noticed the
 * hypervisor, and TCP would wait a second to repeat a lost SYN. So further attempts begin after `retryMs`, and after
 * twice as long each time. The earlier ones go on, since the guest may merely be slow, and the first answer decides.
 */
export function connectEagerly(
  host: string,
  port: number,
  retryMs: number,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Socket> {
  const { promise, resolve, reject } = Promise.withResolvers<Socket>();
  const attempts = new Set<Socket>();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const abort = (): void => reject(signal.reason);
  const attempt = (waitMs: number): void => {
    const socket = connect({ host, port, noDelay: true }).on("error", reject);
    attempts.add(socket.once("connect", () => resolve(socket)));
    if (waitMs < LAST_ATTEMPT_MS) timer = setTimeout(attempt, waitMs, 2 * waitMs);
  };
  const deadline = setTimeout(() => reject(new Error(`no answer for ${timeoutMs / 1000} s`)), timeoutMs);
  signal.addEventListener("abort", abort);
  attempt(retryMs);
  return promise.then((winner) => (attempts.delete(winner), winner)).finally(() => {
    clearTimeout(timer);
    clearTimeout(deadline);
    signal.removeEventListener("abort", abort);
    for (const socket of attempts) socket.destroy();
  });
}
