import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import tls, { type ConnectionOptions, type TLSSocket } from "node:tls";
import { patchTlsSocket } from "./tls-workarounds.ts";

const HANDSHAKE_TIMEOUT_MS = 30_000;

/** Opens a TCP connection without Nagle's delay. `signal` bounds the attempt, not the connection. */
export async function connectTcp(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const socket = connect({ host, port, noDelay: true });
  // An error that comes before the caller listens must not end the process. The socket closes either way.
  socket.on("error", () => {});
  await destroyingOnFailure(socket, once(socket, "connect", { signal }));
  return socket;
}

/** Speaks TLS over a connection, and resolves once the server has proved that it is `host`. */
export async function startTls(
  socket: Socket,
  host: string,
  cancel: AbortSignal,
  options: Pick<ConnectionOptions, "ca" | "ALPNProtocols"> = {},
): Promise<TLSSocket> {
  const servername = isIP(host) ? undefined : host;
  const secure = tls.connect({ ...options, socket, host, servername, rejectUnauthorized: true }).on("error", () => {});
  const signal = AbortSignal.any([cancel, AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS)]);
  await destroyingOnFailure(socket, once(patchTlsSocket(secure), "secureConnect", { signal }));
  return secure;
}

export async function destroyingOnFailure(socket: Socket, step: Promise<unknown>): Promise<void> {
  try {
    await step;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Joins two connections, each at its reader's pace. An end is passed on as an end; a break breaks both. */
export function splice(a: Socket, b: Socket): void {
  for (const [from, to] of [[a, b], [b, a]]) {
    from.allowHalfOpen = true;
    from.on("error", () => to.destroy());
    from.on("close", () => from.readableEnded ? to.destroySoon() : to.destroy());
    from.pipe(to);
  }
  if (a.destroyed) b.destroy();
  if (b.destroyed) a.destroy();
}
