import { run } from "./run.ts";

export async function mountPoints(): Promise<string[]> {
  const lines = (await Deno.readTextFile("/proc/self/mountinfo")).trim().split("\n");
  const unescape = (_: string, octal: string): string => String.fromCharCode(parseInt(octal, 8));
  return lines.map((line) => line.split(" ")[4].replaceAll(/\\(\d{3})/g, unescape));
}

/** Detaches whatever is mounted on `dir` or beneath it. */
export async function unmountBelow(dir: string): Promise<void> {
  const points = (await mountPoints()).filter((point) => point === dir || point.startsWith(`${dir}/`));
  // Not canonicalising keeps umount away from a FUSE mount whose daemon is gone.
  for (const point of points.reverse()) await run(["umount", "--lazy", "--no-canonicalize", point]);
}
