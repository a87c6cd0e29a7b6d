import { getSystemErrorName } from "node:util";

/** A failed system call. `code` is the errno's name, such as `ENOSPC`, as on Deno's own errors. */
export class SystemError extends Error {
  readonly code: string;

  constructor(action: string, readonly errno: number) {
    const code = getSystemErrorName(-errno);
    super(`Cannot ${action}: ${code}`);
    this.name = "SystemError";
    this.code = code;
  }
}

/** Declares libc functions, to be loaded on first use. Each module declares the few that it needs. */
export function libcFunctions<const T extends Deno.ForeignLibraryInterface>(
  declarations: T,
): () => Deno.DynamicLibrary<T>["symbols"] {
  let library: Deno.DynamicLibrary<T> | undefined;
  return () => (library ??= Deno.dlopen("libc.so.6", declarations)).symbols;
}

const libc = libcFunctions({ __errno_location: { parameters: [], result: "pointer" } });

/** This thread's errno: only meaningful straight after a synchronous call. */
export function errno(): number {
  return new Deno.UnsafePointerView(libc().__errno_location()!).getInt32();
}

/** Passes on the result of a synchronous call, or throws if it is -1. */
export function checked<T extends number | bigint>(action: string, result: T): T {
  if (result === -1 || result === -1n) throw new SystemError(action, errno());
  return result;
}

export function cString(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(`${text}\0`);
}
