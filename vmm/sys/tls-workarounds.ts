import type { TLSSocket } from "node:tls";
import { free } from "./bytes.ts";

interface StreamHandle {
  readStart(): number;
  readStop(): number;
  onread(buffer?: ArrayBuffer): void;
}

const patched = new WeakSet<TLSSocket>();

/** Works round three faults of Deno 2.9's TLS sockets. */
export function patchTlsSocket(socket: TLSSocket): TLSSocket {
  if (patched.has(socket)) return socket;
  patched.add(socket);
  passPausesOn(socket);
  skipEmptyWrites(socket);
  freeCiphertext(socket);
  return socket;
}

/** A paused socket would go on reading the connection beneath it, into a buffer without bound. */
function passPausesOn(socket: TLSSocket): void {
  const tls = handleOf(socket);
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
}

/** An empty write that waits behind another would never complete, and `node:http` ends many a message with one. */
function skipEmptyWrites(socket: TLSSocket): void {
  const write = socket._write.bind(socket);
  const writeMany = socket._writev!.bind(socket);
  socket._write = (chunk, encoding, done) => chunk.length > 0 ? write(chunk, encoding, done) : done();
  socket._writev = (writes, done) => writes.some(({ chunk }) => chunk.length > 0) ? writeMany(writes, done) : done();
}

/** What has been read is copied for decryption at once, yet left to the garbage collector. */
function freeCiphertext(socket: TLSSocket): void {
  const tcp = handleOf(socket)._parent;
  const { onread } = tcp;
  tcp.onread = (buffer) => {
    onread.call(tcp, buffer);
    if (buffer instanceof ArrayBuffer) free(new Uint8Array(buffer));
  };
}

function handleOf(socket: TLSSocket): StreamHandle & { _parent: StreamHandle } {
  return (socket as unknown as { _handle: StreamHandle & { _parent: StreamHandle } })._handle;
}

/** For a server that is handed its connections. Deno's would close each after one answer, as it is not listening. */
export function asIfListening<Server extends object>(server: Server): Server {
  return Object.defineProperty(server, "listening", { value: true });
}
