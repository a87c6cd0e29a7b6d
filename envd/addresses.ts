/** Where in the guest a server may be listening. */
import { type IpAddress, LOOPBACK } from "./sys/socket.ts";

const LOOPBACK_6: IpAddress = { bytes: Uint8Array.fromHex("1".padStart(32, "0")) };
const TCP_LISTEN = "0A";

/** The likely addresses first, since the kernel's tables are slow to read. */
export function* addressesToTry(port: number): Generator<IpAddress> {
  yield LOOPBACK;
  yield LOOPBACK_6;
  // All of 127.0.0.0/8 is the guest's, so no list of interfaces has these.
  for (const [, local, , state] of [...rowsOf("/proc/net/tcp"), ...rowsOf("/proc/net/tcp6")]) {
    const [address, boundPort] = local.split(":");
    if (state === TCP_LISTEN && parseInt(boundPort, 16) === port) yield { bytes: fromKernelWords(address) };
  }
  // These reach a server that is bound to a device, or to a link-local address, which needs its interface.
  for (const { family, address } of Deno.networkInterfaces()) {
    if (family === "IPv4") yield { bytes: Uint8Array.from(address.split("."), Number) };
  }
  for (const [address, index] of rowsOf("/proc/net/if_inet6")) {
    yield { bytes: Uint8Array.fromHex(address), interfaceIndex: parseInt(index, 16) };
  }
}

function rowsOf(path: string): string[][] {
  return Deno.readTextFileSync(path).split("\n").filter(Boolean).map((line) => line.trim().split(/ +/));
}

/** The tables print an address as 32-bit words in the CPU's byte order. */
function fromKernelWords(hex: string): Uint8Array {
  return new Uint8Array(Uint32Array.from(hex.match(/.{8}/g)!, (word) => parseInt(word, 16)).buffer);
}
