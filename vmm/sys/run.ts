export interface RunOptions {
  input?: string | Uint8Array;
  cwd?: string;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Runs a program to its end and returns its output. A failure names the program and quotes its errors. */
export async function run([program, ...args]: readonly string[], options: RunOptions = {}): Promise<string> {
  const { input, ...rest } = options;
  const stdin = input === undefined ? "null" : "piped";
  const child = new Deno.Command(program, { ...rest, args, stdin, stdout: "piped", stderr: "piped" }).spawn();
  // A program that stops reading has failed, and says why on stderr.
  const fed = input !== undefined && new Response(input as BodyInit).body?.pipeTo(child.stdin).catch(() => {});
  const [{ success, code, stdout, stderr }] = await Promise.all([child.output(), fed]);
  const decoder = new TextDecoder();
  if (!success) throw new Error(`${program} failed with status ${code}: ${decoder.decode(stderr).trim().slice(-2000)}`);
  return decoder.decode(stdout);
}

/** For a command line that has to pass through a shell. */
export function shellQuote(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
