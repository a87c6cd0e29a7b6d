import { encode } from "./bytes.ts";
import { Descriptor } from "./descriptor.ts";
import { shareThread } from "./event-loop.ts";
import { checked, EAGAIN, errno, libc, O_CLOEXEC, O_NONBLOCK } from "./libc.ts";
import { sleep } from "./timer.ts";

const AF_INET = 2;
const AF_INET6 = 10;
const SOCK_STREAM = 1;
const SOL_SOCKET = 1;
const SO_REUSEADDR = 2;
const SO_LINGER = 13;
const SO_BINDTODEVICE = 25;
const IPPROTO_TCP = 6;
const TCP_NODELAY = 1;
const SHUT_WR = 1;
const SIOCOUTQ = 0x5411;
const EALREADY = 114;
const EINPROGRESS = 115;
const BACKLOG = 1024;
const SENDFILE_STEP_BYTES = 1 << 20;
const ACCEPT_RETRY_MS = 100;

export interface IpAddress {
  /** 4 or 16 of them. */
  bytes: Uint8Array;
  /** For a link-local IPv6 address. */
  interfaceIndex?: number;
}

export const LOOPBACK: IpAddress = { bytes: Uint8Array.of(127, 0, 0, 1) };

export class Socket extends Descriptor {
  #acknowledgedAtClose = 0;

  /** How many of the bytes written the peer's TCP has confirmed. Still known after a reset, or after closing. */
  get acknowledgedBytes(): number {
    if (this.isClosed) return this.#acknowledgedAtClose;
    const unacknowledged = new Int32Array(1);
    libc().ioctl(this.fd, SIOCOUTQ, unacknowledged);
    return this.writtenBytes - unacknowledged[0];
  }

  /** Sends part of a file without copying it through envd. */
  async sendFile(fileFd: number, start: number, length: number): Promise<void> {
    const offset = BigInt64Array.of(BigInt(start));
    while (length > 0) {
      const step = BigInt(Math.min(length, SENDFILE_STEP_BYTES));
      const count = await this.writeWith((fd) => libc().sendfile(fd, fileFd, offset, step));
      if (count === 0) throw new Error("the file shrank while it was being sent");
      length -= count;
    }
  }

  closeWrite(): void {
    if (!this.isClosed) libc().shutdown(this.fd, SHUT_WR);
  }

  /** Closes at once, so that the kernel does not go on offering unsent data. */
  reset(): void {
    if (!this.isClosed) setOption(this.fd, SOL_SOCKET, SO_LINGER, Int32Array.of(1, 0));
    this.close();
  }

  override close(): void {
    this.#acknowledgedAtClose = this.acknowledgedBytes;
    super.close();
  }

  /** Gives `undefined` if nothing listens there. */
  static async connect(host: IpAddress, port: number): Promise<Socket | undefined> {
    const address = socketAddress(host, port);
    const fd = newSocket(address[0]);
    const attempt = (): number => libc().connect(fd, address, address.length) === 0 ? 0 : errno();
    // An unconnected socket counts as hung up, so it is watched only from here on.
    let status = attempt();
    const socket = new Socket(fd);
    if (status === EINPROGRESS) status = attempt();
    for (; status === EALREADY; status = attempt()) await socket.writable.wait();
    if (status === 0) return socket;
    socket.close();
  }
}

function setOption(fd: number, level: number, name: number, value: ArrayBufferView): void {
  checked("set a socket option", libc().setsockopt(fd, level, name, value, value.byteLength));
}

function newSocket(family: number): number {
  const fd = checked("make a socket", libc().socket(family, SOCK_STREAM | O_NONBLOCK | O_CLOEXEC, 0));
  // Accepted sockets inherit this.
  setOption(fd, IPPROTO_TCP, TCP_NODELAY, Int32Array.of(1));
  return fd;
}

/** A `sockaddr_in`, or a `sockaddr_in6`. Both begin with the family and the big-endian port. */
function socketAddress({ bytes, interfaceIndex = 0 }: IpAddress, port: number): Uint8Array {
  const isIpv6 = bytes.length === 16;
  const address = new Uint8Array(isIpv6 ? 28 : 16);
  address.set([isIpv6 ? AF_INET6 : AF_INET, 0, port >> 8, port & 0xff]);
  address.set(bytes, isIpv6 ? 8 : 4);
  if (isIpv6) new DataView(address.buffer).setUint32(24, interfaceIndex, true);
  return address;
}

/** Accepts connections for ever, on every IPv4 address or only those that arrive on `device`. */
export function listen(
  { port, device }: { port: number; device?: string },
  onConnection: (socket: Socket, peerAddress: string) => void,
): void {
  const fd = newSocket(AF_INET);
  setOption(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1));
  if (device) setOption(fd, SOL_SOCKET, SO_BINDTODEVICE, encode(device));
  const address = socketAddress({ bytes: new Uint8Array(4) }, port);
  checked(`bind port ${port}`, libc().bind(fd, address, address.length));
  checked(`listen on port ${port}`, libc().listen(fd, BACKLOG));
  const listener = new Descriptor(fd);
  const addressLength = Uint32Array.of(address.length);
  (async () => {
    while (true) {
      await shareThread();
      const accepted = libc().accept4(fd, address, addressLength, O_NONBLOCK | O_CLOEXEC);
      if (accepted >= 0) onConnection(new Socket(accepted), `${address[4]}.${address[5]}.${address[6]}.${address[7]}`);
      else if (errno() === EAGAIN) await listener.whenReadable();
      // Out of memory or descriptors. Without even one for a timer, wait for the next caller instead.
      else await sleep(ACCEPT_RETRY_MS).catch(() => listener.whenReadable());
    }
  })();
}
