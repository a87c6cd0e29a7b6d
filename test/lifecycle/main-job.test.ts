import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { useServer } from "../support/server.ts";

useServer();

test("the README's script runs", async () => {
  const sbx = await Sandbox.create();
  await sbx.files.write("hi.py", "print(6 * 7)");
  expect((await sbx.commands.run("python3 hi.py")).stdout).toBe("42\n");
});
