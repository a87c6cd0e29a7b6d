/** The tools that `brood mcp` offers. */
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { stdin } from "node:process";
import { z } from "zod";
import { unwrap } from "../openapi/client.ts";
import packageJson from "../package.json" with { type: "json" };
import { CliError } from "./errors.ts";
import { openGuest } from "./guest/guest.ts";
import { startProcess } from "./guest/process.ts";
import { listSandboxes, sandboxPath, type Session } from "./session.ts";

/** Of each stream. More would only fill the model's context. */
const MAX_OUTPUT_BYTES = 32 * 1024;
const LIFE_SECONDS = 3600;

const sandboxID = z.string().describe("As create_sandbox or fork_sandbox gave it");
const metadata = z.record(z.string(), z.string()).optional().describe("Labels of your own");

interface Outcome {
  exitCode: number;
  stdout: string;
  stderr: string;
  timedOut?: true;
}

/** Resolves when the client closes our input. */
export async function serveMcp(session: Session): Promise<void> {
  const { api } = session;
  const server = new McpServer({ name: "brood", version: packageJson.version });

  function tool<Shape extends z.ZodRawShape>(
    name: string,
    description: string,
    shape: Shape,
    act: (input: z.infer<z.ZodObject<Shape>>) => Promise<unknown>,
  ): void {
    const inputSchema: z.ZodType = z.object(shape);
    server.registerTool(name, { description, inputSchema }, async (input) => {
      const result = await act(input as never) ?? "Done";
      return { content: [{ type: "text", text: typeof result === "string" ? result : JSON.stringify(result) }] };
    });
  }

  tool("create_sandbox", "Start a Linux virtual machine. Left alone for an hour, it pauses until it is next used.", {
    template: z.string().default("base").describe("A template, a snapshot's id, or an image with its registry's host"),
    cpuCount: z.int().optional(),
    memoryMB: z.int().optional(),
    metadata,
  }, async ({ template, ...options }) => {
    const body = { templateID: template, timeout: LIFE_SECONDS, autoPause: true, ...options };
    return { sandboxID: (await unwrap(api.POST("/v2/sandboxes", { body }))).sandboxID };
  });

  tool(
    "list_sandboxes",
    "List the sandboxes that run or are paused.",
    {},
    async () =>
      (await listSandboxes(session)).map(({ sandboxID, state, alias, parentSandboxID, metadata }) => (
        { sandboxID, state, template: alias, parentSandboxID, metadata }
      )),
  );

  tool("run_command", "Run a bash command in a sandbox. Of long output, only the end is given.", {
    sandboxID,
    command: z.string(),
    workdir: z.string().optional(),
    timeoutSeconds: z.int().min(1).max(3600).default(60),
  }, ({ sandboxID, command, ...options }) => runShell(session, sandboxID, [command], options));

  tool("write_file", "Write a text file in a sandbox, making its directory.", {
    sandboxID,
    path: z.string(),
    content: z.string(),
  }, async ({ sandboxID, path, content }) => {
    const script = `mkdir -p -- "$(dirname -- "$0")" && cat >"$0"`;
    const { exitCode, stderr } = await runShell(session, sandboxID, [script, path], {
      timeoutSeconds: 60,
      input: content,
    });
    if (exitCode !== 0) throw new CliError(stderr);
  });

  tool(
    "fork_sandbox",
    "Copy a sandbox as it is now, running processes included, to try several things from one state.",
    {
      sandboxID,
      count: z.int().min(1).max(100).default(1),
      metadata,
    },
    async ({ sandboxID, ...options }) => {
      const body = { ...options, timeout: LIFE_SECONDS };
      const results = await unwrap(api.POST("/sandboxes/{sandboxID}/fork", { ...sandboxPath(sandboxID), body }));
      return results.map(({ sandbox, error }) => ({ sandboxID: sandbox?.sandboxID, error: error?.message }));
    },
  );

  tool(
    "snapshot_sandbox",
    "Save a sandbox's memory and disk, to roll back to later.",
    { sandboxID },
    async ({ sandboxID }) => ({
      snapshotID: (await unwrap(api.POST("/sandboxes/{sandboxID}/snapshots", sandboxPath(sandboxID)))).snapshotID,
    }),
  );

  tool(
    "rollback_sandbox",
    "Undo all that happened in a sandbox since a snapshot of it, or of an ancestor.",
    {
      sandboxID,
      snapshotID: z.string(),
    },
    ({ sandboxID, ...body }) =>
      unwrap(api.POST("/sandboxes/{sandboxID}/rollback", { ...sandboxPath(sandboxID), body })),
  );

  tool(
    "kill_sandbox",
    "End a sandbox for good. Its forks and snapshots stay.",
    { sandboxID },
    ({ sandboxID }) => unwrap(api.DELETE("/sandboxes/{sandboxID}", sandboxPath(sandboxID))),
  );

  await server.connect(new StdioServerTransport());
  await once(stdin, "end");
}

async function runShell(
  session: Session,
  sandboxId: string,
  scriptAndArguments: string[],
  { workdir, timeoutSeconds, input }: { workdir?: string; timeoutSeconds: number; input?: string },
): Promise<Outcome> {
  using guest = await openGuest(session, sandboxId);
  const tails = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  const keep = (stream: keyof typeof tails) => (bytes: Uint8Array): void => {
    tails[stream] = Buffer.concat([tails[stream], bytes]).subarray(-MAX_OUTPUT_BYTES - 1);
  };
  const process = await startProcess(guest, {
    argv: ["/bin/bash", "-l", "-c", ...scriptAndArguments],
    cwd: workdir,
    input: input === undefined ? undefined : new Blob([input]).stream(),
    stdout: keep("stdout"),
    stderr: keep("stderr"),
  });
  let timedOut: true | undefined;
  const timer = setTimeout(() => {
    timedOut = true;
    void process.signal("SIGKILL");
  }, timeoutSeconds * 1000);
  const exitCode = await process.exitCode.finally(() => clearTimeout(timer));
  const textOf = (tail: Buffer): string => `${tail.length > MAX_OUTPUT_BYTES ? "[cut] " : ""}${tail}`;
  return { exitCode, stdout: textOf(tails.stdout), stderr: textOf(tails.stderr), timedOut };
}
