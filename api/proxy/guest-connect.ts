import { once } from "node:events";
import type { Socket } from "node:net";
import { TUNNEL_OPEN, TUNNEL_PORT } from "../../envd/wire.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import { connectTcp, destroyingOnFailure } from "../../vmm/sys/sockets.ts";
import type { LocalTarget } from "../sandboxes/routing.ts";

/** Connects to a guest's port, through envd's tunnel if the server there is bound to another of its addresses. */
export async function connectToGuest(
  { guestAddress, exposeLocalhostPorts = true }: Pick<LocalTarget, "guestAddress" | "exposeLocalhostPorts">,
  port: number,
  signal: AbortSignal,
): Promise<Socket> {
  try {
    return await connectTcp(guestAddress, port, signal).catch((error) => {
      if (!isRefusal(error) || !exposeLocalhostPorts) throw error;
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

function isRefusal(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ECONNREFUSED";
}

function portClosed(port: number): VmmError {
  return new VmmError("not_found", `Nothing listens on the guest's port ${port}`);
}
