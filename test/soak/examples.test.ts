import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { pythonPath } from "../support/programs.ts";
import { useServer } from "../support/server.ts";

const server = useServer({}, { killAfterEach: true });
const FIX = "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)";

test.each([
  ["rollout.ts", () => [Deno.execPath(), "run", "--allow-all"]],
  ["rollout.py", () => [pythonPath()]],
])("%s finds the one right patch among 16 forks, and cleans up", { timeout: 600_000 }, async (name, interpreter) => {
  const output = await run([...interpreter(), packageFile(`docs/examples/${name}`)], { env: server.env });
  expect(output.match(/^pass .*/gm)).toEqual([`pass ${FIX}`]);
  expect(output.match(/^FAIL /gm)).toHaveLength(15);
  expect(output).toContain(`+    return ${FIX}`);
  expect((await server.request("GET", "/v2/sandboxes")).body).toEqual([]);
});
