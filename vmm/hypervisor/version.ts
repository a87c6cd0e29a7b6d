/** Compares major and minor versions. */
export function isAtLeast(version: string, wanted: string): boolean {
  const [[major, minor], [wantedMajor, wantedMinor]] = [version, wanted].map((text) => text.split(".").map(Number));
  return major === wantedMajor ? minor >= wantedMinor : major > wantedMajor;
}
