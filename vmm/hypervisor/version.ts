/** Compares as many of the major, minor and patch numbers as `wanted` has. */
export function isAtLeast(version: string, wanted: string): boolean {
  const have = version.split(".").map((part) => parseInt(part));
  const differences = wanted.split(".").map((part, i) => (have[i] ?? 0) - Number(part));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}
