/** The C functions that envd calls. Constants and struct layouts throughout envd are those of x86-64 Linux. */
import { getSystemErrorName } from "node:util";

const DECLARATIONS = {
  __errno_location: { parameters: [], result: "pointer" },
  strerror: { parameters: ["i32"], result: "pointer" },
  syscall: { parameters: ["i64", "i64", "i64", "i64"], result: "i32" },
  syscallWithBuffer: { name: "syscall", parameters: ["i64", "i64", "buffer"], result: "i32" },
  memmem: { parameters: ["buffer", "usize", "buffer", "usize"], result: "pointer" },
  malloc: { parameters: ["usize"], result: "usize" },
  sbrk: { parameters: ["isize"], result: "usize" },
  malloc_trim: { parameters: ["usize"], result: "i32" },
  clock_settime: { parameters: ["i32", "buffer"], result: "i32" },

  open: { parameters: ["buffer", "i32", "u32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  access: { parameters: ["buffer", "i32"], result: "i32" },
  read: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  write: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  pwrite: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  sendfile: { parameters: ["i32", "i32", "buffer", "usize"], result: "i32" },
  fcntl: { parameters: ["i32", "i32", "i32"], result: "i32" },
  fchown: { parameters: ["i32", "u32", "u32"], result: "i32" },
  ioctl: { parameters: ["i32", "u32", "buffer"], result: "i32" },
  pipe2: { parameters: ["buffer", "i32"], result: "i32" },
  readlink: { parameters: ["buffer", "buffer", "usize"], result: "i32" },
  getdents64: { parameters: ["i32", "buffer", "usize"], result: "i32" },
  statfs: { parameters: ["buffer", "buffer"], result: "i32" },
  listxattr: { parameters: ["buffer", "buffer", "usize"], result: "i32" },
  getxattr: { parameters: ["buffer", "buffer", "buffer", "usize"], result: "i32" },

  epoll_create1: { parameters: ["i32"], result: "i32" },
  epoll_ctl: { parameters: ["i32", "i32", "i32", "buffer"], result: "i32" },
  epoll_wait: { parameters: ["i32", "buffer", "i32", "i32"], result: "i32" },
  timerfd_create: { parameters: ["i32", "i32"], result: "i32" },
  timerfd_settime: { parameters: ["i32", "i32", "buffer", "pointer"], result: "i32" },
  inotify_init1: { parameters: ["i32"], result: "i32" },
  inotify_add_watch: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  inotify_rm_watch: { parameters: ["i32", "i32"], result: "i32" },

  socket: { parameters: ["i32", "i32", "i32"], result: "i32" },
  setsockopt: { parameters: ["i32", "i32", "i32", "buffer", "u32"], result: "i32" },
  bind: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  listen: { parameters: ["i32", "i32"], result: "i32" },
  accept4: { parameters: ["i32", "buffer", "buffer", "i32"], result: "i32" },
  connect: { parameters: ["i32", "buffer", "u32"], result: "i32" },
  shutdown: { parameters: ["i32", "i32"], result: "i32" },

  kill: { parameters: ["i32", "i32"], result: "i32" },
  getpgid: { parameters: ["i32"], result: "i32" },
  waitpid: { parameters: ["i32", "buffer", "i32"], result: "i32" },
  strsignal: { parameters: ["i32"], result: "pointer" },
  posix_spawn: { parameters: ["buffer", "buffer", "buffer", "buffer", "buffer", "buffer"], result: "i32" },
  posix_spawnattr_setflags: { parameters: ["buffer", "i16"], result: "i32" },
  posix_spawnattr_setsigdefault: { parameters: ["buffer", "buffer"], result: "i32" },
  posix_spawn_file_actions_addchdir_np: { parameters: ["buffer", "buffer"], result: "i32" },
  posix_spawn_file_actions_adddup2: { parameters: ["buffer", "i32", "i32"], result: "i32" },
  posix_spawn_file_actions_addopen: { parameters: ["buffer", "i32", "buffer", "i32", "u32"], result: "i32" },
  posix_spawn_file_actions_destroy: { parameters: ["buffer"], result: "i32" },

  // These run on another thread, so their errno is out of reach.
  epollWaitAsync: { name: "epoll_wait", parameters: ["i32", "buffer", "i32", "i32"], result: "i32", nonblocking: true },
  ioctlAsync: { name: "ioctl", parameters: ["i32", "u32", "buffer"], result: "i32", nonblocking: true },
  syncAsync: { name: "sync", parameters: [], result: "void", nonblocking: true },
  syncfsAsync: { name: "syncfs", parameters: ["i32"], result: "i32", nonblocking: true },
  getdentsAsync: { name: "getdents64", parameters: ["i32", "buffer", "usize"], result: "i32", nonblocking: true },
  realpathAsync: { name: "realpath", parameters: ["buffer", "buffer"], result: "pointer", nonblocking: true },
  mknodAsync: { name: "mknod", parameters: ["buffer", "u32", "u64"], result: "i32", nonblocking: true },
  mkdirAsync: { name: "mkdir", parameters: ["buffer", "u32"], result: "i32", nonblocking: true },
  renameAsync: { name: "rename", parameters: ["buffer", "buffer"], result: "i32", nonblocking: true },
  removeAsync: { name: "remove", parameters: ["buffer"], result: "i32", nonblocking: true },
  removexattrAsync: { name: "removexattr", parameters: ["buffer", "buffer"], result: "i32", nonblocking: true },
  setxattrAsync: {
    name: "setxattr",
    parameters: ["buffer", "buffer", "buffer", "usize", "i32"],
    result: "i32",
    nonblocking: true,
  },
} as const;

export const O_RDONLY = 0;
export const O_WRONLY = 1;
export const O_RDWR = 2;
export const O_CREAT = 0o100;
export const O_NOCTTY = 0o400;
/** Also `SOCK_NONBLOCK`, `TFD_NONBLOCK` and `IN_NONBLOCK`; likewise `O_CLOEXEC`. */
export const O_NONBLOCK = 0o4000;
export const O_CLOEXEC = 0o2000000;
export const EAGAIN = 11;
export const SIGKILL = 9;

let symbols: Deno.DynamicLibrary<typeof DECLARATIONS>["symbols"] | undefined;
let errnoView: Int32Array | undefined;

export function libc(): NonNullable<typeof symbols> {
  if (!symbols) {
    symbols = Deno.dlopen("libc.so.6", DECLARATIONS).symbols;
    errnoView = new Int32Array(Deno.UnsafePointerView.getArrayBuffer(symbols.__errno_location()!, 4));
  }
  return symbols;
}

/** Only meaningful straight after a synchronous call. */
export function errno(): number {
  return errnoView![0];
}

/** An error like Deno's own: its `code` is the errno's name. */
export function systemError(action: string, number: number = errno()): Error {
  const reason = Deno.UnsafePointerView.getCString(libc().strerror(number)!);
  return Object.assign(new Error(`cannot ${action}: ${reason}`), { code: getSystemErrorName(-number) });
}

/** Passes on the result of a synchronous call, or throws if it is -1. */
export function checked(action: string, result: number): number {
  if (result === -1) throw systemError(action);
  return result;
}
