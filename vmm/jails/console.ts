/** What a hypervisor and its guest's serial port print. The file is in RAM, so it is read synchronously. */

const KEPT_BYTES = 32 * 1024;

export function consolePath(home: string): string {
  return `${home}/console`;
}

export function consoleTail(home: string): string {
  return new TextDecoder().decode(readTail(home).tail);
}

/** Between trims, and while no server runs, the cgroup's memory limit bounds the file. */
export function trimConsole(home: string): void {
  const { sizeBytes, tail } = readTail(home);
  if (sizeBytes > 2 * KEPT_BYTES) Deno.writeFileSync(consolePath(home), tail, { create: false });
}

function readTail(home: string): { sizeBytes: number; tail: Uint8Array } {
  try {
    using file = Deno.openSync(consolePath(home));
    const sizeBytes = file.statSync().size;
    const tail = new Uint8Array(Math.min(sizeBytes, KEPT_BYTES));
    file.seekSync(sizeBytes - tail.length, Deno.SeekMode.Start);
    file.readSync(tail);
    return { sizeBytes, tail };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return { sizeBytes: 0, tail: new Uint8Array() };
    throw error;
  }
}
