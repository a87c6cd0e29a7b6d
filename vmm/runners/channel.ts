import { type BirpcReturn, createBirpc } from "birpc";
import { errorOf, type Failure, failureOf } from "../sys/errors.ts";

/** Either end of a worker. */
export interface Port {
  postMessage(message: unknown): void;
  onmessage: ((event: MessageEvent) => void) | null;
}

/** Lets two threads call each other's methods. A `VmmError` keeps its code on the way. */
export function openChannel<Theirs extends object>(port: Port, ours: object): BirpcReturn<Theirs, object> {
  return createBirpc<Theirs, object>(ours, {
    bind: "functions",
    // Each call has the time limit that suits it, on the side that carries it out.
    timeout: -1,
    post: (message) => port.postMessage(message),
    on: (receive) => void (port.onmessage = ({ data }) => receive(data)),
    serialize: (message) => message.e ? { ...message, e: failureOf(message.e) } : message,
    deserialize: (message: { e?: Failure }) => message.e ? { ...message, e: errorOf(message.e) } : message,
  });
}
