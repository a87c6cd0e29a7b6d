/** One process in a sandbox, with its input and output as streams. */
import { ConnectError } from "@connectrpc/connect";
import { constants } from "node:os";
import { Readable } from "node:stream";
import { type ProcessEvent, type ProcessEvent_EndEvent, Signal } from "../../openapi/generated/process_pb.ts";
import { CliError } from "../errors.ts";
import type { Guest } from "./guest.ts";

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface ProcessRequest {
  argv: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** Gives the process a terminal. */
  size?: TerminalSize;
  input?: AsyncIterable<Uint8Array>;
  /** Also gets what a terminal shows. The process waits while these do. */
  stdout(bytes: Uint8Array): void | Promise<void>;
  stderr(bytes: Uint8Array): void | Promise<void>;
}

export interface GuestProcess {
  pid: number;
  /** As a shell reports it: 128 plus the signal's number, for a process that a signal ended. */
  exitCode: Promise<number>;
  /** These two are best effort, since the process may have just ended. */
  resize(size: TerminalSize): Promise<void>;
  signal(name: "SIGTERM" | "SIGKILL"): Promise<void>;
}

const INPUT_BATCH_BYTES = 2 ** 20;

/** How envd words the commonest deaths. */
const SIGNALS_BY_STATUS: Record<string, number> = {
  "signal: hangup": constants.signals.SIGHUP,
  "signal: interrupt": constants.signals.SIGINT,
  "signal: aborted": constants.signals.SIGABRT,
  "signal: killed": constants.signals.SIGKILL,
  "signal: segmentation fault": constants.signals.SIGSEGV,
  "signal: broken pipe": constants.signals.SIGPIPE,
  "signal: terminated": constants.signals.SIGTERM,
};

export async function startProcess(guest: Guest, request: ProcessRequest): Promise<GuestProcess> {
  const { argv: [cmd, ...args], env: envs, cwd, size, input } = request;
  const stream = guest.processes.start({ process: { cmd, args, envs, cwd }, pty: size && { size }, stdin: !!input });
  const responses = stream[Symbol.asyncIterator]();
  const nextEvent = async (): Promise<ProcessEvent["event"] | undefined> => {
    try {
      const response = await responses.next();
      if (response.done) throw new Error("the stream ended early");
      return response.value.event?.event;
    } catch (error) {
      await guest.assertRunning();
      throw new CliError(`Cannot run the command: ${ConnectError.from(error).rawMessage}`);
    }
  };

  const first = await nextEvent();
  if (first?.case !== "start") throw new CliError("The sandbox did not say that the command had started");
  const process = { selector: { case: "pid", value: first.value.pid } } as const;
  const signal: GuestProcess["signal"] = (name) =>
    guest.processes.sendSignal({ process, signal: Signal[name] }).then(ignore, ignore);

  const feed = async (chunks: AsyncIterable<Uint8Array>) => {
    // A process may stop reading, or end, before its input does. Its exit code then tells the story.
    const wasAccepted = (call: Promise<unknown>) => call.then(() => true, () => false);
    for await (const value of inBatches(chunks)) {
      const input = { input: { case: size ? "pty" : "stdin", value } } as const;
      if (!await wasAccepted(guest.processes.sendInput({ process, input }))) break;
    }
    if (!size) await wasAccepted(guest.processes.closeStdin({ process }));
    return await new Promise<never>(ignore);
  };
  const relayOutput = async () => {
    while (true) {
      const event = await nextEvent();
      if (event?.case === "end") return exitCodeOf(event.value);
      const output = event?.case === "data" ? event.value.output : undefined;
      if (output?.case) await (output.case === "stderr" ? request.stderr : request.stdout)(output.value);
    }
  };

  return {
    pid: first.value.pid,
    exitCode: Promise.race([relayOutput(), ...input ? [feed(input)] : []]).catch(async (error) => {
      // Unless the fault is on this side, the process is out of reach or should live on, as in a paused sandbox.
      if (!(error instanceof CliError)) await signal("SIGKILL");
      throw error;
    }),
    resize: (size) => guest.processes.update({ process, pty: { size } }).then(ignore, ignore),
    signal,
  };
}

/** Joins the chunks that arrive while the last batch is being sent, so that a round trip carries more than one. */
function inBatches(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  // Iterating over a byte stream yields all that it has buffered.
  return Readable.from(chunks, { objectMode: false, highWaterMark: INPUT_BATCH_BYTES });
}

function exitCodeOf({ exited, exitCode, status }: ProcessEvent_EndEvent): number {
  if (exited) return exitCode;
  return 128 + (SIGNALS_BY_STATUS[status.replace(" (core dumped)", "")] ?? constants.signals.SIGKILL);
}

function ignore(): void {}
