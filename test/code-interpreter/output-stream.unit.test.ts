import { expect, test } from "vitest";
import { outputStream } from "../../envd/code-interpreter/output-stream.ts";
import { printed } from "../../envd/code-interpreter/protocol.ts";

test("output that nobody reads is bounded: the code is interrupted, and the client is told", async () => {
  let wasAborted;
  const stream = outputStream((emit, signal) => {
    for (let mib = 0; mib < 100; mib++) emit(printed("stdout", "x".repeat(2 ** 20)));
    wasAborted = signal.aborted;
    return Promise.resolve();
  });
  const lines = (await new Response(stream).text()).trimEnd().split("\n").map((line) => JSON.parse(line));
  expect(wasAborted).toBe(true);
  expect(lines).toHaveLength(66);
  expect(lines.slice(-2)).toMatchObject([{ type: "error", name: "OutputLimit" }, { type: "end_of_execution" }]);
});
