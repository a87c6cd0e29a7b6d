/** All that cannot be reclaimed, and of what can, the mapped files and the block devices' caches. */
export async function hostMemoryInUse() {
  const text = await Deno.readTextFile("/proc/meminfo");
  const bytes = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)[1]) * 1024;
  // Free pages on a CPU's own list do not count as available. After a large release they can be 60 MiB.
  const lists = (await Deno.readTextFile("/proc/zoneinfo")).matchAll(/^ +count: +(\d+)/gm);
  const listedBytes = 4096 * lists.reduce((sum, [, pages]) => sum + Number(pages), 0);
  return bytes("MemTotal") - bytes("MemAvailable") - listedBytes + bytes("Mapped") + bytes("Buffers");
}
