import { explainFullDisk } from "../../layers/disk-space.ts";
import { failureOf, messageOf } from "../../sys/errors.ts";
import { remove } from "../../sys/files-sync.ts";
import { type Calls, Channel, type Hello, type Message, type Request } from "../protocol.ts";

/** A guest can cause failures as fast as it likes. */
const MAX_WARNINGS_PER_SECOND = 5;

/** The daemon's end of the control socket. The daemon has no log: its warnings go to the server's. */
export class RpcServer {
  readonly #channels = new Set<Channel<Request, Message>>();
  #second = 0;
  #warningsThisSecond = 0;

  warn(warning: string): void {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.#second) this.#warningsThisSecond = 0;
    this.#second = second;
    if (++this.#warningsThisSecond > MAX_WARNINGS_PER_SECOND) return;
    for (const channel of this.#channels) channel.send({ warning });
  }

  async listen(path: string, hello: Hello, perform: (request: Request) => unknown): Promise<void> {
    remove(path);
    for await (const socket of Deno.listen({ transport: "unix", path })) {
      this.#converse(new Channel(socket), hello, perform).catch((error) => this.warn(messageOf(error)));
    }
  }

  async #converse(channel: Channel<Request, Message>, hello: Hello, perform: (request: Request) => unknown) {
    channel.send({ hello });
    this.#channels.add(channel);
    try {
      for await (const request of channel.receive()) {
        Promise.try(perform, request).then(
          (result) => channel.send({ id: request.id, result }),
          (error) => channel.send({ id: request.id, failure: failureOf(explainFullDisk(error)) }),
        );
      }
    } finally {
      this.#channels.delete(channel);
      channel.close();
    }
  }
}

export function callOn(calls: Partial<Calls>, { method, args }: Request): unknown {
  const call = calls[method];
  if (!call) throw new Error(`The storage daemon knows no call ${JSON.stringify(method)}`);
  return Reflect.apply(call, calls, args);
}
