/** Waits for processes and files without polling them, and with one blocked thread however many they are. */
import { checked, cString, libcFunctions } from "./libc.ts";

const libc = libcFunctions({
  epoll_create1: { parameters: ["i32"], result: "i32" },
  epoll_ctl: { parameters: ["i32", "i32", "i32", "buffer"], result: "i32" },
  epoll_wait: { parameters: ["i32", "buffer", "i32", "i32"], result: "i32", nonblocking: true },
  inotify_init1: { parameters: ["i32"], result: "i32" },
  inotify_add_watch: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  inotify_rm_watch: { parameters: ["i32", "i32"], result: "i32" },
  pidfd_open: { name: "syscall", parameters: ["i64", "i64", "i64"], result: "i32" },
  waitid: { parameters: ["i32", "i32", "buffer", "i32"], result: "i32" },
  read: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
});

const [CLOEXEC, NONBLOCK] = [0o2000000, 0o4000];
const [EPOLL_CTL_ADD, EPOLL_CTL_DEL, EPOLLIN] = [1, 2, 1];
const [SYS_PIDFD_OPEN, P_PIDFD, WEXITED_NOHANG] = [434n, 3, 4 | 1];
const CHANGES = { create: 0x100, modify: 0x2 };
const IN_ONESHOT = 0x8000_0000;
const MAX_EVENTS = 64;
/** How long the blocked thread outlives the last wait. */
const IDLE_MS = 2000;
/** For when the kernel's limits allow no watch. */
const FALLBACK_POLL_MS = 20;

const onReadable = new Map<number, () => void>();
const onChange = new Map<number, () => void>();
let epollFd: number | undefined;
let inotifyFd: number | undefined;
let isWaiting = false;

/** Resolves once the process has ended, and reaps it if it is our child. */
export function whenExited(pid: number): Promise<void> {
  const fd = checked(`watch process ${pid}`, libc().pidfd_open(SYS_PIDFD_OPEN, BigInt(pid), 0n));
  const { promise, resolve } = Promise.withResolvers<void>();
  watch(fd, () => {
    libc().waitid(P_PIDFD, fd, new Uint8Array(128), WEXITED_NOHANG);
    onReadable.delete(fd);
    libc().epoll_ctl(epollFd!, EPOLL_CTL_DEL, fd, null);
    libc().close(fd);
    resolve();
  });
  return promise;
}

/**
 * Watches a directory for a new name, or a file for a write, from this call on. `changed` may also resolve for no
 * reason, so look again. It resolves at the latest when the watch is disposed of. A path takes one watch at a time.
 */
export function watchOnce(path: string, change: keyof typeof CHANGES): { changed: Promise<void> } & Disposable {
  const { promise: changed, resolve } = Promise.withResolvers<void>();
  const id = libc().inotify_add_watch(openInotify(), cString(path), CHANGES[change] + IN_ONESHOT);
  if (id < 0) setTimeout(resolve, FALLBACK_POLL_MS);
  else onChange.set(id, resolve);
  void dispatch();
  return {
    changed,
    [Symbol.dispose](): void {
      if (onChange.delete(id)) libc().inotify_rm_watch(inotifyFd!, id);
      resolve();
    },
  };
}

function openInotify(): number {
  if (inotifyFd !== undefined) return inotifyFd;
  const fd = libc().inotify_init1(CLOEXEC | NONBLOCK);
  if (fd < 0) return fd;
  // struct inotify_event { i32 watch; u32 mask, cookie, nameBytes; char name[]; }
  const words = new Int32Array(1024);
  watch(fd, () => {
    const count = libc().read(fd, words, BigInt(words.byteLength)) / 4;
    for (let at = 0; at < count; at += 4 + words[at + 3] / 4) {
      // -1 says that the queue overflowed.
      for (const id of words[at] === -1 ? [...onChange.keys()] : [words[at]]) {
        onChange.get(id)?.();
        if (onChange.delete(id) && words[at] === -1) libc().inotify_rm_watch(fd, id);
      }
    }
  });
  return inotifyFd = fd;
}

function watch(fd: number, callback: () => void): void {
  epollFd ??= checked("create an epoll instance", libc().epoll_create1(CLOEXEC));
  // struct epoll_event { u32 events; u64 data; }, packed.
  checked("watch a descriptor", libc().epoll_ctl(epollFd, EPOLL_CTL_ADD, fd, Uint32Array.of(EPOLLIN, fd, 0)));
  onReadable.set(fd, callback);
  queueMicrotask(dispatch);
}

async function dispatch(): Promise<void> {
  if (isWaiting) return;
  isWaiting = true;
  const events = new Uint32Array(3 * MAX_EVENTS);
  while (onChange.size > 0 || onReadable.size > (inotifyFd === undefined ? 0 : 1)) {
    const count = await libc().epoll_wait(epollFd!, events, MAX_EVENTS, IDLE_MS);
    for (let i = 0; i < count; i++) onReadable.get(events[3 * i + 1])?.();
  }
  isWaiting = false;
}
