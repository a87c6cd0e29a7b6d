import type { TLSSocket } from "node:tls";

interface StreamHandle {
  readStart(): number;
  readStop(): number;
}

/**
 * When a TLS socket is paused, Deno 2.9 goes on reading the connection beneath it, into a buffer without bound.
 * This makes the pause reach the connection.
 */
export function withBackpressure(socket: TLSSocket): TLSSocket {
  const tls = (socket as unknown as { _handle: StreamHandle & { _parent: StreamHandle } })._handle;
  const tcp = tls._parent;
  const { readStart, readStop } = tls;
  let stopped = false;
  tls.readStop = () => {
    stopped = true;
    tcp.readStop();
    return readStop.call(tls);
  };
  tls.readStart = () => {
    if (stopped) tcp.readStart();
    stopped = false;
    return readStart.call(tls);
  };
  return socket;
}
