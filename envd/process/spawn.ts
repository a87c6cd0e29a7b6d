/** Starts programs with `posix_spawn`, which does not copy envd's address space as `fork` would. */
import { addressOf, cString } from "../sys/bytes.ts";
import { Descriptor } from "../sys/descriptor.ts";
import { checked, libc, O_RDWR, systemError } from "../sys/libc.ts";
import { groupsOf, type User } from "../users.ts";

const SYS_SETGROUPS = 116n;
const SYS_SETRESUID = 117n;
const SYS_SETRESGID = 119n;
const SYS_PIDFD_OPEN = 434n;
/** POSIX_SPAWN_RESETIDS, SETSIGDEF, SETSIGMASK and SETSID. */
const SPAWN_FLAGS = 0x01 | 0x04 | 0x08 | 0x80;
/** glibc's sizes. Zeroed is how its `init` functions leave both. */
const ATTRIBUTES_BYTES = 336;
const FILE_ACTIONS_BYTES = 80;
const SIGSET_BYTES = 128;
const WNOHANG = 1;

export interface Program {
  /** The file to execute. */
  path: string;
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  user: User;
}

/** For each standard stream, a descriptor or a path to open. The first terminal opened becomes the controlling one. */
export type Stdio = [number | string, number | string, number | string];

export type Exit = { code: number } | { signal: number };

/** Starts the leader of a new session and process group, with default signal handling, and gives its pid. */
export function spawn(program: Program, stdio: Stdio): number {
  const attributes = new Uint8Array(ATTRIBUTES_BYTES);
  libc().posix_spawnattr_setflags(attributes, SPAWN_FLAGS);
  libc().posix_spawnattr_setsigdefault(attributes, new Uint8Array(SIGSET_BYTES).fill(0xff));

  const actions = new Uint8Array(FILE_ACTIONS_BYTES);
  libc().posix_spawn_file_actions_addchdir_np(actions, cString(program.cwd));
  stdio.forEach((source, fd) => {
    if (typeof source === "number") libc().posix_spawn_file_actions_adddup2(actions, source, fd);
    else libc().posix_spawn_file_actions_addopen(actions, fd, cString(source), O_RDWR, 0);
  });

  const pid = new Int32Array(1);
  const argv = stringArray(program.argv);
  const envp = stringArray(Object.entries(program.env).map(([name, value]) => `${name}=${value}`));
  try {
    setRealIds(program.user, groupsOf(program.user));
    const error = libc().posix_spawn(pid, cString(program.path), actions, attributes, argv, envp);
    if (error !== 0) throw systemError(`start '${program.path}' in '${program.cwd}'`, error);
    return pid[0];
  } finally {
    setRealIds({ uid: 0, gid: 0 }, []);
    libc().posix_spawn_file_actions_destroy(actions);
  }
}

/**
 * `posix_spawn` cannot change user, but RESETIDS makes the child's real ids its effective ones, and `exec` then makes
 * them its saved ones. Raw system calls change this thread alone, which stays root in effect.
 */
function setRealIds({ uid, gid }: Pick<User, "uid" | "gid">, groups: number[]): void {
  checked("set groups", libc().syscallWithBuffer(SYS_SETGROUPS, BigInt(groups.length), new Uint32Array(groups)));
  checked("set the group", libc().syscall(SYS_SETRESGID, BigInt(gid), -1n, -1n));
  checked("set the user", libc().syscall(SYS_SETRESUID, BigInt(uid), -1n, -1n));
}

/** A null-terminated `char *[]`. Its strings follow it in the same buffer, so they live as long as it does. */
function stringArray(strings: string[]): Uint8Array {
  const text = cString(strings.join("\0"));
  const tableBytes = 8 * (strings.length + 1);
  const buffer = new Uint8Array(new ArrayBuffer(tableBytes + text.length));
  buffer.set(text, tableBytes);
  const table = new BigUint64Array(buffer.buffer, 0, strings.length);
  const textAddress = addressOf(buffer) + BigInt(tableBytes);
  for (let i = 0, offset = 0; i < strings.length; i++, offset = text.indexOf(0, offset) + 1) {
    table[i] = textAddress + BigInt(offset);
  }
  return buffer;
}

/** Waits for a child to end, and reaps it. */
export async function waitFor(pid: number): Promise<Exit> {
  using child = new Descriptor(checked("watch a process", libc().syscall(SYS_PIDFD_OPEN, BigInt(pid), 0n, 0n)));
  const status = new Int32Array(1);
  while (checked("wait for a process", libc().waitpid(pid, status, WNOHANG)) === 0) await child.whenReadable();
  const signal = status[0] & 0x7f;
  return signal === 0 ? { code: status[0] >> 8 } : { signal };
}
