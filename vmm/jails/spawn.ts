import { cString, libcFunctions, SystemError } from "../sys/libc.ts";

const libc = libcFunctions({
  posix_spawnattr_init: { parameters: ["buffer"], result: "i32" },
  posix_spawnattr_setflags: { parameters: ["buffer", "i16"], result: "i32" },
  posix_spawnattr_setsigdefault: { parameters: ["buffer", "buffer"], result: "i32" },
  posix_spawn: { parameters: ["buffer", "buffer", "pointer", "buffer", "buffer", "buffer"], result: "i32" },
});

const [DEFAULT_SIGNALS, EMPTY_SIGNAL_MASK, NEW_SESSION] = [0x4, 0x8, 0x80];
const [ATTRIBUTES_BYTES, SIGNAL_SET_BYTES] = [336, 128];

/**
 * Starts a program in a session of its own, and in the calling thread's network namespace. Gives its pid.
 * `Deno.Command` would fork this whole process to detach one, and end it along with the thread that started it.
 */
export function spawnDetached(command: readonly string[], environment: readonly string[]): number {
  const attributes = new Uint8Array(ATTRIBUTES_BYTES);
  libc().posix_spawnattr_init(attributes);
  libc().posix_spawnattr_setflags(attributes, DEFAULT_SIGNALS | EMPTY_SIGNAL_MASK | NEW_SESSION);
  libc().posix_spawnattr_setsigdefault(attributes, new Uint8Array(SIGNAL_SET_BYTES).fill(0xff));
  const pid = new Int32Array(1);
  const [argv, envp] = [stringArray(command), stringArray(environment)];
  const errno = libc().posix_spawn(pid, cString(command[0]), null, attributes, argv, envp);
  if (errno !== 0) throw new SystemError(`start ${command[0]}`, errno);
  return pid[0];
}

/** A `char *[]` that is followed by its strings, so that one buffer keeps all of it alive. */
function stringArray(strings: readonly string[]): Uint8Array<ArrayBuffer> {
  const text = cString(strings.join("\0"));
  const start = 8 * (strings.length + 1);
  const bytes = new Uint8Array(new ArrayBuffer(start + text.length));
  bytes.set(text, start);
  const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes));
  const pointers = new BigUint64Array(bytes.buffer, 0, strings.length);
  for (let i = 0, at = start; i < strings.length; i++, at = bytes.indexOf(0, at) + 1) {
    pointers[i] = address + BigInt(at);
  }
  return bytes;
}
