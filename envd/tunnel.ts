import { addressesToTry } from "./addresses.ts";
import { ByteReader, type ByteSource } from "./http/byte-reader.ts";
import { Socket } from "./sys/socket.ts";
import { CONTROL_PORT, TUNNEL_OPEN, TUNNEL_PORT, TUNNEL_REFUSED } from "./wire.ts";

/** Relays one of the host's connections to a server inside the guest: see `TUNNEL_PORT`. */
export async function serveTunnel(host: Socket): Promise<void> {
  const fromHost = new ByteReader(() => host.read());
  const [high, low] = await fromHost.read(2);
  const server = await connectLocally(high << 8 | low);
  if (!server) return await host.write(Uint8Array.of(TUNNEL_REFUSED));
  try {
    // Neither relay may be waiting on the host when its connection is dropped.
    host.onHangUp = () => host.isClosed && server.reset();
    await host.write(Uint8Array.of(TUNNEL_OPEN));
    await Promise.all([relay(fromHost.rest(), server), relay(() => server.read(), host)]);
    server.close();
  } finally {
    server.reset();
  }
}

async function connectLocally(port: number): Promise<Socket | undefined> {
  if (port === CONTROL_PORT || port === TUNNEL_PORT) return undefined;
  for (const address of addressesToTry(port)) {
    const socket = await Socket.connect(address, port);
    if (socket) return socket;
  }
}

async function relay(source: ByteSource, target: Socket): Promise<void> {
  for (let bytes; (bytes = await source());) await target.write(bytes);
  target.closeWrite();
}
