import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { KernelProcess } from "./kernel.ts";
import { ZmtpSocket } from "./zmtp.ts";

const DELIMITER = "<IDS|MSG>";
const RETRY_MS = 200;
const PORT_NAMES = ["shell_port", "iopub_port", "control_port", "stdin_port", "hb_port"] as const;

/** The content of a Jupyter connection file. */
export type ConnectionInfo = Record<typeof PORT_NAMES[number], number> & {
  transport: "tcp";
  ip: string;
  key: string;
  signature_scheme: "hmac-sha256";
};

type OnMessage = (type: string, content: Record<string, unknown>) => void;

export function newConnectionInfo(): ConnectionInfo {
  const listeners = PORT_NAMES.map(() => Deno.listen({ hostname: "127.0.0.1", port: 0 }));
  const [shell_port, iopub_port, control_port, stdin_port, hb_port] = listeners.map(({ addr }) => addr.port);
  for (const listener of listeners) listener.close();
  const ports = { shell_port, iopub_port, control_port, stdin_port, hb_port };
  return { ...ports, transport: "tcp", ip: "127.0.0.1", key: crypto.randomUUID(), signature_scheme: "hmac-sha256" };
}

/** Jupyter's messaging protocol, for one request at a time. */
export class JupyterClient {
  readonly #session = crypto.randomUUID();
  /** Hears every message, whichever request caused it. */
  onMessage?: OnMessage;
  #request?: { id: string; awaited: Set<string>; onDone: (succeeded: boolean) => void; succeeded?: boolean };

  private constructor(
    private readonly key: string,
    private readonly shell: ZmtpSocket,
    private readonly control: ZmtpSocket,
  ) {}

  /** Waits for the kernel to listen and to answer. */
  static async connect(info: ConnectionInfo, process: KernelProcess): Promise<JupyterClient> {
    const shell = await connectWhenListening(info.shell_port, "DEALER", process);
    const control = await connectWhenListening(info.control_port, "DEALER", process);
    const broadcasts = await connectWhenListening(info.iopub_port, "SUB", process);
    const client = new JupyterClient(info.key, shell, control);
    for (const socket of [shell, control]) listen(socket, process, (parts) => client.#dispatch(parts));
    let isHeard = false;
    listen(broadcasts, process, (parts) => {
      isHeard = true;
      client.#dispatch(parts);
    });
    // Broadcasts are lost until the subscription has taken effect, and nothing says when it has.
    for (let waitMs = RETRY_MS; !isHeard; waitMs *= 1.2) {
      await client.#send(shell, "kernel_info_request", {});
      await process.whileAlive(sleep(waitMs));
    }
    return client;
  }

  /** Resolves, with whether the code succeeded, when the kernel is idle again. Silent code has no count or result. */
  execute(code: string, silent: boolean): Promise<boolean> {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    this.#request = { id: crypto.randomUUID(), awaited: new Set(["execute_reply", "idle"]), onDone: resolve };
    const options = { silent, store_history: !silent, user_expressions: {}, allow_stdin: false, stop_on_error: false };
    this.#send(this.shell, "execute_request", { code, ...options }, this.#request.id);
    return promise;
  }

  interrupt(): void {
    this.#send(this.control, "interrupt_request", {});
  }

  /** A send fails only if the kernel has gone, which its process reports. */
  #send(socket: ZmtpSocket, type: string, content: object, id: string = crypto.randomUUID()): Promise<void> {
    const date = new Date().toISOString();
    const header = { msg_id: id, msg_type: type, session: this.#session, username: "", date, version: "5.3" };
    const parts = [header, {}, {}, content].map((part) => JSON.stringify(part));
    const signature = createHmac("sha256", this.key).update(parts.join("")).digest("hex");
    return socket.send([DELIMITER, signature, ...parts]).catch(() => {});
  }

  #dispatch(parts: string[]): void {
    const [header, parent, , content] = parts.slice(parts.indexOf(DELIMITER) + 2, parts.indexOf(DELIMITER) + 6)
      .map((part) => JSON.parse(part));
    this.onMessage?.(header.msg_type, content);
    const request = this.#request;
    if (!request || parent.msg_id !== request.id) return;
    request.succeeded ||= content.status === "ok";
    request.awaited.delete(content.execution_state ?? header.msg_type);
    if (request.awaited.size === 0) request.onDone(request.succeeded);
  }
}

async function connectWhenListening(port: number, type: "DEALER" | "SUB", process: KernelProcess): Promise<ZmtpSocket> {
  while (true) {
    const connection = await Deno.connect({ hostname: "127.0.0.1", port }).catch(() => undefined);
    connection?.setNoDelay(true);
    if (connection) return await ZmtpSocket.open(connection, type);
    await process.whileAlive(sleep(RETRY_MS));
  }
}

/** A kernel that can no longer be heard is ended, so that nobody waits for it. */
async function listen(socket: ZmtpSocket, process: KernelProcess, onParts: (parts: string[]) => void): Promise<void> {
  try {
    while (true) onParts(await socket.receive());
  } catch {
    socket.close();
    process.signalAll("SIGKILL");
  }
}
