import { setTimeout as sleep } from "node:timers/promises";
import { VmmError } from "../../sys/errors.ts";
import { connectOnceListening } from "../jailed.ts";

const MAX_MESSAGE_CHARS = 1 << 20;
const TIMEOUT_MS = 120_000;

interface Message {
  id?: number;
  return?: unknown;
  error?: { desc: string };
  event?: string;
  data?: Record<string, unknown>;
}

/**
 * A client of QEMU's monitor. Commands run in the order sent, so callers may send several before awaiting any.
 * QEMU reads them a byte at a time, so the short ones are the quick ones.
 */
export class Qmp {
  onEvent?: (name: string) => void;
  readonly #waiters = new Set<{ wants(message: Message): boolean; outcome: PromiseWithResolvers<Message> }>();
  #sent: Promise<unknown> = Promise.resolve();
  #nextId = 0;
  #failure?: Error;

  private constructor(private readonly connection: Deno.UnixConn, private readonly exited: AbortSignal) {
    this.#receive();
  }

  static async connect(path: string, exited: AbortSignal): Promise<Qmp> {
    const qmp = new Qmp(await connectOnceListening(path, exited), exited);
    await qmp.execute("qmp_capabilities");
    return qmp;
  }

  async execute(command: string, args?: Record<string, unknown>): Promise<unknown> {
    const id = this.#nextId++;
    const replied = this.#waitFor(command, (message) => message.id === id);
    const request = new TextEncoder().encode(JSON.stringify({ execute: command, arguments: args, id }));
    // A failed write means a closed socket, which the receiver reports.
    this.#sent = this.#sent.then(() => this.#write(request)).catch(() => {});
    const reply = await replied;
    if (reply.error) throw new Error(`QEMU refused ${command}: ${reply.error.desc}`);
    return reply.return;
  }

  async event(name: string): Promise<void> {
    await this.#waitFor(name, (message) => message.event === name);
  }

  close(): void {
    try {
      this.connection.close();
    } catch { /* Already closed. */ }
  }

  async #waitFor(what: string, wants: (message: Message) => boolean): Promise<Message> {
    if (this.#failure) throw this.#failure;
    const waiter = { wants, outcome: Promise.withResolvers<Message>() };
    const timer = setTimeout(() => waiter.outcome.reject(new Error(`QEMU is stuck: no ${what}`)), TIMEOUT_MS);
    this.#waiters.add(waiter);
    try {
      return await waiter.outcome.promise;
    } finally {
      clearTimeout(timer);
      this.#waiters.delete(waiter);
    }
  }

  async #write(bytes: Uint8Array): Promise<void> {
    while (bytes.length > 0) bytes = bytes.subarray(await this.connection.write(bytes));
  }

  async #receive(): Promise<void> {
    const buffer = new Uint8Array(4096);
    const decoder = new TextDecoder();
    let partial = "";
    try {
      for (let count; (count = await this.connection.read(buffer)) !== null && partial.length < MAX_MESSAGE_CHARS;) {
        const lines = (partial + decoder.decode(buffer.subarray(0, count), { stream: true })).split("\n");
        partial = lines.pop()!;
        for (const message of lines.map((line): Message => JSON.parse(line))) {
          if (message.event) this.onEvent?.(message.event);
          for (const waiter of this.#waiters) if (waiter.wants(message)) waiter.outcome.resolve(message);
        }
      }
    } catch { /* Reported below, like a close. */ }
    this.close();
    // The socket closes just before the process is reaped, and the exit has the better message.
    if (this.#waiters.size > 0) await sleep(1000, undefined, { signal: this.exited }).catch(() => {});
    this.#failure = this.exited.reason ?? new VmmError("unavailable", "QEMU closed its monitor");
    for (const waiter of this.#waiters) waiter.outcome.reject(this.#failure);
  }
}
