/** Joins a connection on this machine to a process, or a port, in a sandbox. */
import type { Duplex, Writable } from "node:stream";
import { GUEST_LINK, TOOLS_MOUNT } from "../../envd/wire.ts";
import type { Guest } from "./guest.ts";
import { type GuestProcess, type ProcessRequest, startProcess } from "./process.ts";

export const BUSYBOX = `${TOOLS_MOUNT}/bin/busybox`;

/** Where a server in a sandbox may be listening. */
const LOCAL_ADDRESSES = ["127.0.0.1", "::1", GUEST_LINK.address];
/** Takes a port, then hosts. A connection that is refused has read none of the input. */
const CONNECT_SCRIPT = `trap 'kill $!; exit' HUP; exec 3<&0
for host; do ${BUSYBOX} nc "$host" "$0" <&3 2>/dev/null & wait $! && exit; done; exit 1`;

export interface Joined {
  process: GuestProcess;
  /** Undefined if the connection closed first. The process is then hung up on, as by a terminal. */
  exitCode: Promise<number | undefined>;
}

export async function joinProcess(
  guest: Guest,
  connection: Duplex & { stderr?: Writable },
  request: Pick<ProcessRequest, "argv" | "env" | "size">,
): Promise<Joined> {
  const closed = new AbortController();
  connection.on("error", () => {}).once("close", () => closed.abort());
  const writerTo = (stream?: Writable) => (bytes: Uint8Array) =>
    new Promise<void>((resolve) => {
      if (!stream || closed.signal.aborted) return resolve();
      const done = (): void => {
        closed.signal.removeEventListener("abort", done);
        resolve();
      };
      closed.signal.addEventListener("abort", done);
      stream.write(bytes, done);
    });
  async function* input(): AsyncGenerator<Uint8Array> {
    // A connection that breaks is dealt with below.
    try {
      yield* connection.iterator({ destroyOnReturn: false });
    } catch { /* as if it had ended */ }
  }
  const streams = { input: input(), stdout: writerTo(connection), stderr: writerTo(connection.stderr) };
  const process = await startProcess(guest, { ...request, ...streams });

  const exitCode = new Promise<number | undefined>((resolve, reject) => {
    // envd's own signals would also end what the process has left running on purpose, such as tmux.
    const hangUp = (): Promise<void> =>
      startProcess(guest, { argv: [BUSYBOX, "kill", "-HUP", `${process.pid}`], stdout() {}, stderr() {} })
        .then((killer) => killer.exitCode).then(() => resolve(undefined), reject);
    if (closed.signal.aborted) hangUp();
    closed.signal.addEventListener("abort", hangUp);
    process.exitCode.finally(() => closed.signal.removeEventListener("abort", hangUp)).then(resolve, reject);
  });
  return { process, exitCode };
}

/** `host` is as the sandbox sees it. Returns when the connection is over, and says whether there was a server. */
export async function joinPort(guest: Guest, connection: Duplex, port: number, host = "localhost"): Promise<boolean> {
  const hosts = ["localhost", "127.0.0.1"].includes(host) ? LOCAL_ADDRESSES : [host];
  try {
    const { exitCode } = await joinProcess(guest, connection, {
      argv: [BUSYBOX, "sh", "-c", CONNECT_SCRIPT, `${port}`, ...hosts],
    });
    return await exitCode !== 1;
  } finally {
    connection.end();
  }
}
