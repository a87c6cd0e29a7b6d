import { listen, type Socket } from "./sys/socket.ts";

const UPLINK = "eth0";
/** Of those that start inside the guest, which must not use up the descriptors that the host's need. */
const MAX_LOCAL_CONNECTIONS = 256;

/** Accepts envd's connections, and knows which come from the host. */
export class Connections {
  readonly #fromHost = new Set<Socket>();
  readonly #local = new Set<Socket>();
  #hostAddress?: string;

  /** Serves each connection until `serve` settles. A failure resets it, so that the peer sees no clean end. */
  accept(port: number, callers: "anyone" | "host", serve: (socket: Socket) => Promise<void>): void {
    listen({ port, device: callers === "host" ? UPLINK : undefined }, (socket, peerAddress) => {
      const isHost = this.#isHost(peerAddress);
      if (!isHost && (callers === "host" || this.#local.size >= MAX_LOCAL_CONNECTIONS)) return socket.reset();
      const group = isHost ? this.#fromHost : this.#local;
      group.add(socket);
      serve(socket).then(() => socket.close(), () => socket.reset()).then(() => group.delete(socket));
    });
  }

  #isHost(address: string): boolean {
    if (address === this.#hostAddress) return true;
    if (address.startsWith("127.") || Deno.networkInterfaces().some((own) => own.address === address)) return false;
    this.#hostAddress = address;
    return true;
  }

  /** After a restore their other ends are gone, or belong to the sandbox that this one was forked from. */
  dropThoseFromHost({ except }: { except: Socket }): void {
    for (const socket of this.#fromHost) if (socket !== except) socket.reset();
  }
}
