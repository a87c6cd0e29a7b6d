import { expect, test } from "vitest";
import { runPython } from "../support/e2b-python.ts";
import { useServer } from "../support/server.ts";

const server = useServer();

test.each(["newest-sdk", "old-sdk"])("the README's script runs in Python, sync and async, with the %s", async (sdk) => {
  expect(await runPython(server, `${import.meta.dirname}/main_job.py`, sdk)).toBe("sync 42\nasync 42\n");
});
