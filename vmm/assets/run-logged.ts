import { createInterface } from "node:readline";
import { Readable } from "node:stream";

const LINES_QUOTED_ON_FAILURE = 25;

/** Runs a slow program, handing over each line of its output as it comes. A failure quotes the last lines. */
export async function runLogged(
  [program, ...args]: readonly string[],
  onLine: (line: string) => void,
  env: Record<string, string> = {},
): Promise<void> {
  const child = new Deno.Command(program, { args, env, stdin: "null", stdout: "piped", stderr: "piped" }).spawn();
  const lastLines: string[] = [];
  await Promise.all([child.stdout, child.stderr].map(async (stream) => {
    for await (const line of createInterface({ input: Readable.from(stream) })) {
      if (lastLines.push(line) > LINES_QUOTED_ON_FAILURE) lastLines.shift();
      onLine(line);
    }
  }));
  const { success, code } = await child.status;
  if (!success) throw new Error(`${program} failed with status ${code}:\n${lastLines.join("\n")}`);
}
