import { once } from "node:events";
import { connect, type Socket } from "node:net";

/** Opens a TCP connection without Nagle's delay. `signal` bounds the attempt, not the connection. */
export async function connectTcp(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const socket = connect({ host, port, noDelay: true });
  // An error that comes before the caller listens must not end the process. The socket closes either way.
  socket.on("error", () => {});
  await destroyingOnFailure(socket, once(socket, "connect", { signal }));
  return socket;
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
