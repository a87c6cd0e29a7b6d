import { filesystemOf } from "./files/filesystem-info.ts";

const MIB = 1024 * 1024;

export function readMemory(): { totalBytes: number; availableBytes: number; cachedBytes: number } {
  const text = Deno.readTextFileSync("/proc/meminfo");
  const bytesOf = (name: string): number => 1024 * parseInt(text.slice(text.indexOf(name) + name.length));
  return {
    totalBytes: bytesOf("MemTotal:"),
    availableBytes: bytesOf("MemAvailable:"),
    cachedBytes: bytesOf("\nCached:"),
  };
}

function readCpu(): { count: number; totalTicks: number; idleTicks: number } {
  const [all, ...each] = Deno.readTextFileSync("/proc/stat").split("\n").filter((line) => line.startsWith("cpu"));
  // User, nice, system, idle, I/O wait, interrupts, soft interrupts, stolen.
  const ticks = all.split(" ").filter(Boolean).slice(1, 9).map(Number);
  return { count: each.length, totalTicks: ticks.reduce((sum, part) => sum + part), idleTicks: ticks[3] + ticks[4] };
}

/** Makes the body of `GET /metrics`. CPU use is the average since the call before. */
export function metricsSampler(): () => Record<string, number> {
  let previous = readCpu();
  return () => {
    const cpu = readCpu();
    const elapsedTicks = cpu.totalTicks - previous.totalTicks;
    const busyShare = elapsedTicks > 0 ? 1 - (cpu.idleTicks - previous.idleTicks) / elapsedTicks : 0;
    previous = cpu;
    const { totalBytes, availableBytes, cachedBytes } = readMemory();
    const disk = filesystemOf("/");
    return {
      ts: Math.floor(Date.now() / 1000),
      cpu_count: cpu.count,
      cpu_used_pct: Math.round(Math.min(1, Math.max(0, busyShare)) * 10_000) / 100,
      mem_total: totalBytes,
      mem_used: totalBytes - availableBytes,
      mem_cache: cachedBytes,
      mem_total_mib: Math.floor(totalBytes / MIB),
      mem_used_mib: Math.floor((totalBytes - availableBytes) / MIB),
      disk_total: disk.totalBytes,
      disk_used: disk.totalBytes - disk.freeBytes,
    };
  };
}
