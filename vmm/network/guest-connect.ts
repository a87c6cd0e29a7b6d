import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { TUNNEL_OPEN, TUNNEL_PORT } from "../../envd/wire.ts";
import { VmmError } from "../sys/errors.ts";

/** Opens a TCP connection without Nagle's delay. `signal` bounds the attempt, not the connection. */
export async function connectTcp(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const socket = connect({ host, port, noDelay: true });
  // An error that comes before the caller listens must not end the process. The socket closes either way.
  socket.on("error", () => {});
  await destroyingOnFailure(socket, once(socket, "connect", { signal }));
  return socket;
}

/** Connects to a guest's port, through envd's tunnel if the server there is bound to the guest's loopback. */
export async function connectToGuest(guestAddress: string, port: number, signal: AbortSignal): Promise<Socket> {
  try {
    return await connectTcp(guestAddress, port, signal).catch((error) => {
      if (!isRefusal(error)) throw error;
      return openTunnel(guestAddress, port, signal);
    });
  } catch (cause) {
    throw isRefusal(cause) ? portClosed(port) : cause;
  }
}

async function openTunnel(guestAddress: string, port: number, signal: AbortSignal): Promise<Socket> {
  const socket = await connectTcp(guestAddress, TUNNEL_PORT, signal);
  socket.write(Uint8Array.of(port >> 8, port & 255));
  await destroyingOnFailure(socket, once(socket, "readable", { signal }));
  if (socket.read(1)?.[0] === TUNNEL_OPEN) return socket;
  socket.destroy();
  throw portClosed(port);
}

async function destroyingOnFailure(socket: Socket, step: Promise<unknown>): Promise<void> {
  try {
    await step;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function isRefusal(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ECONNREFUSED";
}

function portClosed(port: number): VmmError {
  return new VmmError("not_found", `Nothing listens on the guest's port ${port}`);
}
