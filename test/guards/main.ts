// Removes one guard at a time from a copy of the checkout, and expects its test to fail.
//
//   npm run test:guards [-- PART-OF-A-NAME...]
import { GUARDS } from "./all.ts";
import { Copy, type Outcome } from "./copy.ts";
import type { Guard } from "./guard.ts";

/** A test that hangs without its guard is ended after this, and some multiple of the time that it takes with it. */
const PATIENCE = { ms: 10_000, times: 4 };

type Verdict = "caught" | "SURVIVED" | "UNPROVEN";

/** `control` is the test's outcome on the code as it is. A test that fails anyway proves nothing. */
async function judge(copy: Copy, { test, edits }: Guard, control: Outcome): Promise<[Verdict, string]> {
  if (control.status !== "passed") return ["UNPROVEN", `With the guard in place: ${control.detail}`];
  const timeoutMs = Math.ceil(PATIENCE.ms + PATIENCE.times * control.durationMs);
  const { status, detail } = await copy.runTest(test, edits, timeoutMs);
  if (status === "passed") return ["SURVIVED", `${test.file} passed: ${test.nameParts.join(" ... ")}`];
  const isCaught = status === "failed" && !detail.includes("Test timed out");
  return [isCaught ? "caught" : "UNPROVEN", detail];
}

async function main(filters: string[]): Promise<boolean> {
  const unknown = filters.find((filter) => !GUARDS.some(({ name }) => name.includes(filter)));
  if (unknown !== undefined) {
    console.error(`No guard's name contains "${unknown}". The names are in test/guards/tables.`);
    return false;
  }
  const chosen = GUARDS.filter(({ name }) => filters.length === 0 || filters.some((filter) => name.includes(filter)));
  let isInterrupted = false;
  Deno.addSignalListener("SIGINT", () => isInterrupted = true);

  await using copy = await Copy.make();
  const controls = new Map<string, Outcome>();
  let caught = 0;
  for (const guard of chosen) {
    const key = JSON.stringify(guard.test);
    if (!controls.has(key)) controls.set(key, await copy.runTest(guard.test));
    const [verdict, detail] = await judge(copy, guard, controls.get(key)!);
    if (isInterrupted) return false;
    if (verdict === "caught") caught++;
    console.log(`${verdict.padEnd(9)}${guard.name}\n${" ".repeat(11)}${detail.split("\n")[0].slice(0, 160)}`);
  }
  console.log(`${caught} of ${chosen.length} caught, in ${Math.round(performance.now() / 1000)} s`);
  return caught === chosen.length;
}

Deno.exit(await main(Deno.args) ? 0 : 1);
