import type { Logger } from "pino";
import { errorOf, type Failure, VmmError } from "../../sys/errors.ts";
import type { Calls, Request } from "../protocol.ts";
import type { Connection, Launcher } from "./launcher.ts";

/** A call that has seen this many daemons die may be what kills them. */
const MAX_ATTEMPTS = 10;

interface OpenCall extends PromiseWithResolvers<unknown> {
  request: Request;
  attempts: number;
}

/** Makes calls on the daemon. Those that a dead daemon left unanswered are sent to the next, in their order. */
export class RpcClient {
  readonly #open = new Map<number, OpenCall>();
  #nextId = 1;
  #connection: Connection | undefined;
  #isConnecting = false;
  readonly #closed = new AbortController();

  constructor(connection: Connection, private readonly launcher: Launcher, private readonly log: Logger) {
    void this.#converse(connection);
  }

  call<M extends keyof Calls>(method: M, ...args: Parameters<Calls[M]>): ReturnType<Calls[M]> {
    const call = { ...Promise.withResolvers(), request: { id: this.#nextId++, method, args }, attempts: 0 };
    this.#open.set(call.request.id, call);
    if (this.#closed.signal.aborted) this.close();
    else if (this.#connection) this.#send(this.#connection, call);
    else void this.#reconnect();
    return call.promise as ReturnType<Calls[M]>;
  }

  close(): void {
    this.#closed.abort();
    this.#connection?.channel.close();
    this.#failAll(new VmmError("unavailable", "The server is shutting down"));
  }

  async #converse(connection: Connection): Promise<void> {
    this.#connection = connection;
    for (const call of this.#open.values()) this.#send(connection, call);
    for await (const message of connection.messages) {
      if ("warning" in message) this.log.warn(message.warning);
      else if ("id" in message) this.#settle(message.id, message.result, message.failure);
    }
    connection.channel.close();
    this.#connection = undefined;
    if (this.#closed.signal.aborted) return;
    this.log.warn({ daemonPid: connection.hello.pid }, "The storage daemon has ended");
    if (this.#open.size > 0) await this.#reconnect();
  }

  async #reconnect(): Promise<void> {
    if (this.#isConnecting) return;
    this.#isConnecting = true;
    try {
      const connection = await this.launcher.connect(this.#closed.signal);
      if (this.#closed.signal.aborted) connection.channel.close();
      else void this.#converse(connection);
    } catch (error) {
      this.#failAll(error);
    } finally {
      this.#isConnecting = false;
    }
  }

  #send({ channel }: Connection, call: OpenCall): void {
    if (++call.attempts <= MAX_ATTEMPTS) return channel.send(call.request);
    const message = `The storage daemon ended ${MAX_ATTEMPTS} times during ${call.request.method}`;
    this.#settle(call.request.id, undefined, { code: "unavailable", message });
  }

  #settle(id: number, result: unknown, failure?: Failure): void {
    const call = this.#open.get(id);
    this.#open.delete(id);
    if (!failure) call?.resolve(result);
    else call?.reject(errorOf(failure));
  }

  #failAll(error: unknown): void {
    for (const call of this.#open.values()) call.reject(error);
    this.#open.clear();
  }
}
