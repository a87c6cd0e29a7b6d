import { test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

test("the types of the installed JavaScript SDK fit ours", async () => {
  await run([Deno.execPath(), "check", "--quiet", packageFile("test/spec/sdk-types.ts")]);
});
