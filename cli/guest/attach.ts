/** Joins this process's stdin, stdout, signals and terminal to a process in a sandbox. */
import { constants } from "node:os";
import type { Guest } from "./guest.ts";
import { type ProcessRequest, startProcess, type TerminalSize } from "./process.ts";

type Invocation = Pick<ProcessRequest, "argv" | "env" | "cwd">;

const ENDING_SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM"] as const;
const FALLBACK_SIZE: TerminalSize = { cols: 80, rows: 24 };

/** Returns the exit code. A signal asks the process to end, and a second one kills it. */
export async function attachStreams(guest: Guest, invocation: Invocation): Promise<number> {
  using undo = new DisposableStack();
  const started = startProcess(guest, { ...invocation, ...standardStreams() });
  let signalCount = 0;
  for (const name of ENDING_SIGNALS) {
    listen(undo, name, () => {
      const signal = ++signalCount === 1 ? "SIGTERM" : "SIGKILL";
      // By the third, the sandbox is evidently not answering.
      if (signalCount > 2) Deno.exit(128 + constants.signals[name]);
      started.then((process) => process.signal(signal), () => {});
    });
  }
  return await (await started).exitCode;
}

/** Like `attachStreams`, with a terminal. Every key goes to the sandbox, Ctrl-C too. */
export async function attachTerminal(guest: Guest, invocation: Invocation): Promise<number> {
  using undo = new DisposableStack();
  const env = { TERM: Deno.env.get("TERM") || "xterm-256color", LANG: "C.UTF-8", ...invocation.env };
  Deno.stdin.setRaw(true);
  undo.defer(() => Deno.stdin.isTerminal() && Deno.stdin.setRaw(false));
  const process = await startProcess(guest, { ...invocation, ...standardStreams(), env, size: terminalSize() });
  listen(undo, "SIGWINCH", () => process.resize(terminalSize()));

  const signalled = Promise.withResolvers<number>();
  for (const name of ENDING_SIGNALS) {
    // An interactive shell ignores SIGTERM.
    listen(undo, name, () => process.signal("SIGKILL").then(() => signalled.resolve(128 + constants.signals[name])));
  }
  return await Promise.race([process.exitCode, signalled.promise]);
}

function standardStreams(): Pick<ProcessRequest, "input" | "stdout" | "stderr"> {
  const writeAll = (stream: typeof Deno.stdout) => async (bytes: Uint8Array) => {
    for (let offset = 0; offset < bytes.length;) offset += await stream.write(bytes.subarray(offset));
  };
  const input = Deno.stdin.readable.values({ preventCancel: true });
  return { input, stdout: writeAll(Deno.stdout), stderr: writeAll(Deno.stderr) };
}

function terminalSize(): TerminalSize {
  const { columns, rows } = Deno.consoleSize();
  return columns > 0 && rows > 0 ? { cols: columns, rows } : FALLBACK_SIZE;
}

function listen(undo: DisposableStack, signal: Deno.Signal, listener: () => void): void {
  Deno.addSignalListener(signal, listener);
  undo.defer(() => Deno.removeSignalListener(signal, listener));
}
