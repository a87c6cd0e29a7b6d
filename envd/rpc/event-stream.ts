import { Refusal } from "../errors.ts";
import { Condition } from "../sys/condition.ts";
import type { Socket } from "../sys/socket.ts";
import { startTimer } from "../sys/timer.ts";

export interface StreamTiming {
  keepaliveMs: number;
  timeoutMs?: number;
}

/** The sending side of a server stream. `send` and `idle` throw once the client has left or its time is up. */
export class EventStream<Event> implements Disposable {
  readonly #changed = new Condition();
  readonly #timers: (Disposable | undefined)[];
  #isKeepaliveDue = false;
  #isExpired = false;

  constructor(
    readonly socket: Socket,
    private readonly write: (event: Event) => Promise<void>,
    { keepaliveMs, timeoutMs }: StreamTiming,
  ) {
    socket.onHangUp = this.wake;
    this.#timers = [
      startTimer(keepaliveMs, () => {
        this.#isKeepaliveDue = true;
        this.wake();
      }),
      timeoutMs === undefined ? undefined : startTimer(timeoutMs, () => {
        this.#isExpired = true;
        this.wake();
      }),
    ];
  }

  /** Ends the current `idle`. */
  readonly wake = (): void => this.#changed.notify();

  #checkOpen(): void {
    if (this.socket.isHungUp) throw new Refusal("canceled", "the client has left");
    if (this.#isExpired) throw new Refusal("deadline_exceeded", "the call's time limit has passed");
  }

  send(event: Event): Promise<void> {
    this.#checkOpen();
    this.#isKeepaliveDue = false;
    return this.write(event);
  }

  /** For when there is nothing to send: waits for `wake`, or sends `keepalive`. Look for work again afterwards. */
  idle(keepalive: Event): Promise<void> {
    this.#checkOpen();
    return this.#isKeepaliveDue ? this.send(keepalive) : this.#changed.wait();
  }

  [Symbol.dispose](): void {
    this.socket.onHangUp = undefined;
    for (const timer of this.#timers) timer?.[Symbol.dispose]();
  }
}
