/** As much of ZeroMQ's wire protocol (ZMTP 3.0, no security) as a Jupyter client needs. */
import { Buffer } from "node:buffer";

const [MORE, LONG, COMMAND] = [1, 2, 4];
const GREETING_BYTES = 64;

export class ZmtpSocket {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #writer: WritableStreamDefaultWriter<Uint8Array>;
  #unread: Uint8Array = new Uint8Array();

  private constructor(connection: Deno.Conn) {
    this.#reader = connection.readable.getReader();
    this.#writer = connection.writable.getWriter();
  }

  /** A SUB socket subscribes to everything. */
  static async open(connection: Deno.Conn, type: "DEALER" | "SUB"): Promise<ZmtpSocket> {
    const socket = new ZmtpSocket(connection);
    const greeting = Buffer.alloc(GREETING_BYTES);
    greeting.write("\xff\0\0\0\0\0\0\0\0\x7f\x03\0NULL", "latin1");
    await socket.#writer.write(greeting);
    await socket.#read(GREETING_BYTES);
    const ready = `\x05READY\x0bSocket-Type\0\0\0${String.fromCharCode(type.length)}${type}`;
    await socket.#writer.write(frame(COMMAND, ready));
    await socket.#readFrame();
    if (type === "SUB") await socket.send(["\x01"]);
    return socket;
  }

  send(parts: readonly string[]): Promise<void> {
    return this.#writer.write(Buffer.concat(parts.map((part, at) => frame(at < parts.length - 1 ? MORE : 0, part))));
  }

  /** The parts of the next message. Rejects once the connection has closed. */
  async receive(): Promise<string[]> {
    const parts: string[] = [];
    while (true) {
      const { flags, body } = await this.#readFrame();
      if (flags & COMMAND) continue;
      parts.push(body.toString());
      if (!(flags & MORE)) return parts;
    }
  }

  close(): void {
    this.#reader.cancel().catch(() => {});
  }

  async #readFrame(): Promise<{ flags: number; body: Buffer }> {
    const [flags, firstLengthByte] = await this.#read(2);
    const length = flags & LONG ? (await this.#read(7)).readUIntBE(1, 6) : firstLengthByte;
    return { flags, body: await this.#read(length) };
  }

  async #read(length: number): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(length);
    for (let filled = 0; filled < length;) {
      if (this.#unread.length === 0) {
        const { value } = await this.#reader.read();
        if (!value) throw new Error("The kernel closed its socket");
        this.#unread = value;
      }
      const part = this.#unread.subarray(0, length - filled);
      bytes.set(part, filled);
      filled += part.length;
      this.#unread = this.#unread.subarray(part.length);
    }
    return bytes;
  }
}

function frame(flags: number, text: string): Buffer {
  const body = Buffer.from(text);
  if (body.length < 256) return Buffer.concat([Buffer.of(flags, body.length), body]);
  const header = Buffer.alloc(9);
  header[0] = flags | LONG;
  header.writeBigUInt64BE(BigInt(body.length), 1);
  return Buffer.concat([header, body]);
}
