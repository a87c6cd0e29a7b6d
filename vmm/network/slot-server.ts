import { createServer, type Socket } from "node:net";
import type { NetworkNamespace } from "./namespace.ts";

/**
 * Serves TCP inside a slot's namespace, where only its guest can call. A connection is reset if `handle` rejects,
 * and when the server is disposed of, since a socket that lingered would keep the namespace alive.
 */
export function serveInSlot(
  namespace: NetworkNamespace,
  { port, maxConnections }: { port: number; maxConnections: number },
  handle: (socket: Socket) => Promise<void>,
): Disposable {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    handle(socket).catch(() => reset(socket));
  });
  server.maxConnections = maxConnections;
  server.on("error", () => {});
  // Given no host name to look up, Node binds at once, while the thread is inside.
  if (!namespace.enter(() => server.listen({ port, exclusive: true }).listening)) {
    server.close();
    throw new Error(`Cannot listen on port ${port} in a sandbox's network namespace`);
  }
  return {
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) reset(socket);
    },
  };
}

export function reset(socket: Socket): void {
  if (socket.destroyed) return;
  // Node cannot reset a socket that it has begun to shut down.
  if (socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}
