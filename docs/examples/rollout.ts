/**
 * Prepares a repository once, forks it 16 ways, tries a different patch in each fork, and keeps the one whose tests
 * pass. With the variables from `brood env` set, and `e2b` installed from npm:
 *
 *     npx tsx rollout.ts
 */
import { CommandExitError, Sandbox } from "e2b";

const cwd = "/home/user/repo";
const timeoutMs = 10 * 60_000;

const BUGGY_SOURCE = `def is_leap(year):
    return year % 4 == 0
`;

const TESTS = `from leap import is_leap

for year, expected in [(2023, False), (2024, True), (1900, False), (2000, True), (2200, False), (2020, True)]:
    assert is_leap(year) == expected, year
`;

// Where an agent would propose fixes, this guesses at the calendar's two exceptions.
const candidates = [20, 100, 200, 500].flatMap((skipped) =>
  [100, 200, 400, 800].map((kept) => `year % 4 == 0 and (year % ${skipped} != 0 or year % ${kept} == 0)`)
);

function patchFor(expression: string): string {
  return `--- a/leap.py
+++ b/leap.py
@@ -1,2 +1,2 @@
 def is_leap(year):
-    return year % 4 == 0
+    return ${expression}
`;
}

async function passes(sandbox: Sandbox, expression: string): Promise<boolean> {
  await sandbox.files.write("/tmp/fix.patch", patchFor(expression));
  await sandbox.commands.run("git apply /tmp/fix.patch", { cwd, timeoutMs });
  try {
    await sandbox.commands.run("python3 test_leap.py", { cwd, timeoutMs });
    return true;
  } catch (error) {
    // Failing tests are the patch's fault. Anything else is not, and must not be scored.
    if (error instanceof CommandExitError) return false;
    throw error;
  }
}

const parent = await Sandbox.create({ timeoutMs });
const sandboxes = [parent];
try {
  // The slow part of a real task, such as cloning and installing, is done here only once.
  await parent.files.write([
    { path: `${cwd}/leap.py`, data: BUGGY_SOURCE },
    { path: `${cwd}/test_leap.py`, data: TESTS },
  ]);
  await parent.commands.run("git init --quiet && git add .", { cwd });

  const forks = await parent.fork({ count: candidates.length, timeoutMs, requestTimeoutMs: timeoutMs });
  const children = forks.filter((fork) => fork instanceof Sandbox);
  sandboxes.push(...children);
  if (children.length < forks.length) throw forks.find((fork) => fork instanceof Error);

  const results = await Promise.all(children.map((child, index) => passes(child, candidates[index])));
  results.forEach((passed, index) => console.log(passed ? "pass" : "FAIL", candidates[index]));

  const winner = children[results.indexOf(true)];
  if (!winner) throw new Error("No patch passed");
  console.log((await winner.commands.run("git diff", { cwd })).stdout);
} finally {
  await Promise.all(sandboxes.map((sandbox) => sandbox.kill()));
}
