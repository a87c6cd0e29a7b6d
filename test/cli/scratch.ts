import { onTestFinished } from "vitest";

/** A directory that lasts as long as the test that asks for it. */
export function scratchDir() {
  const dir = Deno.makeTempDirSync({ prefix: "brood-cli-" });
  onTestFinished(() => Deno.remove(dir, { recursive: true }));
  return dir;
}
