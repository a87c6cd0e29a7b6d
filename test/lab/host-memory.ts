/** All that cannot be reclaimed, and of what can, the mapped files and the block devices' caches. */
export async function hostMemoryInUse() {
  const text = await Deno.readTextFile("/proc/meminfo");
  const bytes = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)[1]) * 1024;
  return bytes("MemTotal") - bytes("MemAvailable") + bytes("Mapped") + bytes("Buffers");
}
