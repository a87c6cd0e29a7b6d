/**
 * envd's event loop. Sockets, pipes, terminals, child processes and timers are all descriptors on one epoll, because
 * Deno cannot wait on descriptors that it did not open.
 *
 * The main thread sleeps in `epoll_wait` itself, where Deno's own loop stands still. So every promise that Deno must
 * settle (file I/O, `nonblocking` calls) has to go through `offload`, and Deno's timers are not to be used.
 */
import { checked, libc, O_CLOEXEC } from "./libc.ts";

export const READABLE = 0x1;
export const WRITABLE = 0x4;
/** EPOLLERR, EPOLLHUP and EPOLLRDHUP. */
export const HUNG_UP = 0x8 | 0x10 | 0x2000;
const EDGE_TRIGGERED = 0x8000_0000;
const EPOLL_CTL_ADD = 1;

/** A packed `struct epoll_event` is three words: the events, our key, and one unused. */
const EVENT_WORDS = 3;
const BATCH_SIZE = 64;
/** Deno has 32 threads for blocking calls. Calls stuck on a frozen disk must leave one for `epoll_wait`. */
const MAX_OFFLOADED = 16;
const OPERATIONS_PER_TURN = 32;

const listeners = new Map<number, (events: number) => void>();
const ready = new Uint32Array(BATCH_SIZE * EVENT_WORDS);
const queuedOffloads: (() => void)[] = [];
let epoll: number | undefined;
let lastKey = 0;
let offloaded = 0;
let yielding = 0;
let isWaitingOffThread = false;
let operations = 0;

function epollFd(): number {
  return epoll ??= checked("create an epoll", libc().epoll_create1(O_CLOEXEC));
}

/** Reports each change in a descriptor's readiness, until the returned function is called. */
export function watch(fd: number, listener: (events: number) => void): () => void {
  // Keys, unlike descriptors, are not reused, so a late event never reaches the wrong listener.
  const key = ++lastKey;
  const event = Uint32Array.of(READABLE | WRITABLE | HUNG_UP | EDGE_TRIGGERED, key, 0);
  checked("watch a descriptor", libc().epoll_ctl(epollFd(), EPOLL_CTL_ADD, fd, event));
  listeners.set(key, listener);
  return () => listeners.delete(key);
}

function dispatch(events: Uint32Array, count: number): void {
  for (let i = 0; i < count * EVENT_WORDS; i += EVENT_WORDS) listeners.get(events[i + 1])?.(events[i]);
}

/** Runs a call that Deno completes on another thread. `call` must not itself offload. */
export async function offload<T>(call: () => Promise<T>): Promise<T> {
  if (++offloaded > MAX_OFFLOADED) await new Promise<void>((resolve) => queuedOffloads.push(resolve));
  try {
    return await call();
  } finally {
    offloaded--;
    queuedOffloads.shift()?.();
  }
}

/** Resolves once every promise continuation that is due has run. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** Called before each read and write, so that a descriptor that is always ready cannot starve the others. */
export async function shareThread(): Promise<void> {
  if (++operations < OPERATIONS_PER_TURN) return;
  operations = 0;
  dispatch(ready, libc().epoll_wait(epollFd(), ready, BATCH_SIZE, 0));
  if (!isWaitingOffThread && offloaded === 0) return;
  yielding++;
  await nextTurn();
  yielding--;
}

export async function runEventLoop(): Promise<never> {
  const readyOffThread = new Uint32Array(ready.length);
  while (true) {
    await nextTurn();
    operations = 0;
    if (offloaded === 0 && yielding === 0) {
      dispatch(ready, libc().epoll_wait(epollFd(), ready, BATCH_SIZE, -1));
    } else {
      isWaitingOffThread = true;
      dispatch(readyOffThread, await libc().epollWaitAsync(epollFd(), readyOffThread, BATCH_SIZE, -1));
      isWaitingOffThread = false;
    }
  }
}
