/** What a process uses. One that has ended uses nothing. */

const TICK_MS = 10;

function readProcFile(pid: number, name: string): Promise<string> {
  return Deno.readTextFile(`/proc/${pid}/${name}`).catch(() => "");
}

/** `sharedBytes` is the process's fair share of the file pages that it maps, so it can be summed. */
export async function memoryOfProcess(pid: number): Promise<{ ownedBytes: number; sharedBytes: number }> {
  const rollup = await readProcFile(pid, "smaps_rollup");
  const bytes = (field: string): number => Number(new RegExp(`^${field}: +(\\d+)`, "m").exec(rollup)?.[1] ?? 0) * 1024;
  return { ownedBytes: bytes("Pss_Anon"), sharedBytes: bytes("Pss_File") + bytes("Pss_Shmem") };
}

export async function cpuMsOfProcess(pid: number): Promise<number> {
  const stat = await readProcFile(pid, "stat");
  // The name, in parentheses, may hold spaces. User and system time are the 12th and 13th fields after it.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return (Number(fields[11] ?? 0) + Number(fields[12] ?? 0)) * TICK_MS;
}

/** The pages that it has written, as far as they are in RAM. Unlike `memoryOfProcess` this walks no page table. */
export async function anonymousBytesOfProcess(pid: number): Promise<number> {
  const [, residentPages = 0, sharedPages = 0] = (await readProcFile(pid, "statm")).split(" ").map(Number);
  return (residentPages - sharedPages) * 4096;
}

/** Those that have crossed a link of its network namespace, either way. */
export async function packetsSeenByProcess(pid: number, link: string): Promise<number> {
  const counters = new RegExp(`^ *${link}: *(.*)`, "m").exec(await readProcFile(pid, "net/dev"))?.[1].split(/ +/);
  return Number(counters?.[1] ?? 0) + Number(counters?.[9] ?? 0);
}
