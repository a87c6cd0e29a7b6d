import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { useServer } from "../support/server.ts";
import { BROOD, broodWith } from "./brood.ts";

const server = useServer();
const brood = broodWith(() => server.env);

test("an MCP client creates a sandbox, works in it, forks it and rolls the fork back", async () => {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: BROOD, args: ["mcp"], env: { ...server.env, PATH: Deno.env.get("PATH") } }),
  );
  onTestFinished(() => client.close());
  const attempt = (name, input) => client.callTool({ name, arguments: input });
  const call = async (name, input = {}) => {
    const { isError, content: [{ text }] } = await attempt(name, input);
    expect(isError, text).toBeFalsy();
    return text === "Done" ? text : JSON.parse(text);
  };
  expect((await client.listTools()).tools.find(({ name }) => name === "run_command").inputSchema.required).toEqual([
    "sandboxID",
    "command",
  ]);

  const parent = await call("create_sandbox");
  await call("write_file", { ...parent, path: "a dir/$(note)", content: "first\n" });
  const { snapshotID } = await call("snapshot_sandbox", parent);
  const [child] = await call("fork_sandbox", parent);
  const append = { ...child, workdir: "/home/user/a dir", command: "echo more | tee -a * >&2; cat *; exit 3" };
  expect(await call("run_command", append)).toEqual({ exitCode: 3, stdout: "first\nmore\n", stderr: "more\n" });
  await call("rollback_sandbox", { ...child, snapshotID });
  expect((await call("run_command", append)).stdout).toBe("first\nmore\n");

  expect(await call("run_command", { ...child, command: "sleep 99", timeoutSeconds: 1 })).toMatchObject({
    timedOut: true,
  });
  expect((await call("run_command", { ...child, command: "seq 99999" })).stdout).toMatch(
    /^\[cut\] [^]{32000,33000}99999\n$/,
  );
  await call("kill_sandbox", child);
  expect(await attempt("run_command", append)).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("has ended") }],
  });
  expect(await call("list_sandboxes")).toMatchObject([parent]);
});

test("the command labels forks by their number, edits labels, and lists those that ended", async () => {
  const parent = await brood("start", "-d", "--retention", "2h", "--idle-timeout", "1h");
  const [, second] = (await brood("fork", "-n", "2", "-m", "seed={n}", "-e", "SEED=s{n}", parent)).split("\n");
  expect(await brood("exec", second, "echo $SEED")).toBe("s1");
  expect(await brood.json("label", second, "reward=1", "--rm", "seed")).toEqual({ reward: "1" });
  expect((await brood.attempt(["resize", second, "--memory", "1GiB"])).stderr).toContain("512 MiB at most");
  await brood("rm", second);
  expect(await brood.json("ls", "--reason", "killed", "--parent", parent)).toMatchObject([
    { sandboxID: second, pausedRetentionSeconds: 7200, idleTimeout: 3600 },
  ]);
});
