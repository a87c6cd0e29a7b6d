import * as fc from "fast-check";
import { expect, test } from "vitest";
import { shellCommand } from "../../infra/deploy/target.ts";
import { run } from "../../vmm/sys/run.ts";

test("words reach the far shell as they are", async () => {
  const words = fc.array(fc.string({ unit: fc.constantFrom(..."a '\"\\$`;\n*é") }), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(words, async (words) => {
      const command = shellCommand({ destination: "host", workDir: "/" }, ["printf '%s|' \"$@\"", "sh", ...words]);
      // sshd hands the last argument to the user's shell.
      expect(await run(["sh", "-c", command.at(-1)!])).toBe(`${words.join("|")}|`);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a destination is never taken for an option of ssh", () => {
  expect(shellCommand({ destination: "-V", workDir: "/" }, ["true"]).slice(-3, -1)).toEqual(["--", "-V"]);
});
