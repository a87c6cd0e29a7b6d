import type { ProcessEvent_EndEventJson } from "../../openapi/generated/process_pb.ts";
import { asRefusal, Refusal } from "../errors.ts";
import type { Descriptor } from "../sys/descriptor.ts";
import { shareThread } from "../sys/event-loop.ts";
import { libc, SIGKILL } from "../sys/libc.ts";
import { startTimer } from "../sys/timer.ts";
import type { CommandLimits, ProcessTree } from "./limits.ts";
import type { Channel, Output } from "./output.ts";
import { type Exit, type Program, spawn, waitFor } from "./spawn.ts";
import { openPipes, openTerminal, resizeTerminal, type Streams, type TerminalSize } from "./streams.ts";

/** Enough reads to empty a pipe or a terminal, but not to follow a writer that never stops. */
const FINAL_READS = 32;

export interface CommandOptions {
  /** Present means a terminal in place of pipes. */
  terminal?: TerminalSize;
  hasStdin: boolean;
  /** When to kill it. */
  timeoutMs?: number;
  /** Do not wait for the children that share its output. */
  endsWithProgram?: boolean;
}

/** One program that envd started. It ends once it has exited and all who share its output have closed that. */
export class Command {
  readonly pid: number;
  readonly ended: Promise<void>;
  end?: ProcessEvent_EndEventJson;
  readonly #processes: ProcessTree;
  readonly #streams: Streams;
  /** Resolved when there is no more reason to wait for the output to close. */
  readonly #cutShort = Promise.withResolvers<void>();
  #hasExited = false;
  #wasSignalled = false;
  #lastInput: Promise<unknown> = Promise.resolve();

  constructor(program: Program, options: CommandOptions, readonly output: Output, limits: CommandLimits) {
    using ours = new DisposableStack();
    using theirs = new DisposableStack();
    const [streams, stdio] = options.terminal
      ? openTerminal(program.user, options.terminal, { ours, theirs })
      : openPipes(program.user, options.hasStdin, { ours, theirs });
    this.#streams = streams;
    const earlierOomKills = limits.oomKillCount();
    this.#processes = limits.start(() => spawn(program, stdio));
    this.pid = this.#processes.pid;
    ours.move();
    if (options.endsWithProgram) this.#cutShort.resolve();
    this.ended = this.#run(options.timeoutMs, () => limits.oomKillCount() > earlierOomKills);
  }

  async #run(timeoutMs: number | undefined, memoryRanOut: () => boolean): Promise<void> {
    const { outputs, stdin, terminal } = this.#streams;
    using _deadline = timeoutMs === undefined ? undefined : startTimer(timeoutMs, () => this.signal(SIGKILL));
    const drained = Promise.all(outputs.map(([channel, source]) => this.#pump(channel, source)));
    const exit = await waitFor(this.pid);
    this.#hasExited = true;
    // A terminal closes with its shell, whatever jobs remain.
    if (!terminal) await Promise.race([drained, this.#cutShort.promise]);
    for (const [channel, source] of outputs) this.#readRemainder(channel, source);
    stdin?.close();
    terminal?.close();
    const isOutOfMemory = "signal" in exit && exit.signal === SIGKILL && !this.#wasSignalled && memoryRanOut();
    this.end = describe(exit, isOutOfMemory);
    this.output.notifyReaders();
  }

  /** Goes on reading after the command's end, so that the children it left behind can still print. */
  async #pump(channel: Channel, source: Descriptor): Promise<void> {
    while (!source.isClosed) {
      await shareThread();
      if (!this.end && !this.output.hasRoom) await this.output.whenRoomChanges();
      else if (!this.#readOnce(channel, source) && !source.isClosed) await source.whenReadable();
    }
  }

  #readRemainder(channel: Channel, source: Descriptor): void {
    for (let i = 0; i < FINAL_READS && this.#readOnce(channel, source); i++);
  }

  /** Says whether there was anything to read. */
  #readOnce(channel: Channel, source: Descriptor): boolean {
    const bytes = source.isClosed ? undefined : source.readNow();
    // Closing a terminal would hang up on a program that has merely redirected its streams.
    if (!bytes && channel !== "pty") source.close();
    if (!bytes?.length) return false;
    if (!this.end) this.output.append(channel, bytes);
    return true;
  }

  /** Reaches all that the command has started, while it lives. What it leaves behind on exit is meant to stay. */
  signal(signal: number): void {
    if (!this.#hasExited) this.#processes.signal(signal);
    this.#wasSignalled = true;
    this.#cutShort.resolve();
  }

  /** Resolves once the bytes are in the pipe or the terminal. Writes keep their order. */
  write(target: "stdin" | "pty", bytes: Uint8Array): Promise<void> {
    const { stdin, terminal } = this.#streams;
    const input = target === "pty" ? terminal : stdin;
    return this.#inTurn(async () => {
      if (target === "pty" && !terminal) throw new Refusal("internal", "the process has no terminal: send to stdin");
      if (target === "stdin" && terminal) throw new Refusal("internal", "the process has a terminal: send to pty");
      if (!input || input.isClosed) throw new Refusal("internal", "stdin is not enabled, or is closed");
      await input.write(bytes).catch((error) => {
        throw new Refusal("internal", `the process takes no more input: ${asRefusal(error).message}`);
      });
    });
  }

  closeStdin(): Promise<void> {
    if (this.#streams.terminal) throw new Refusal("internal", "a terminal has no stdin to close: send Ctrl+D (0x04)");
    return this.#inTurn(() => this.#streams.stdin?.close());
  }

  #inTurn(action: () => void | Promise<void>): Promise<void> {
    const done = this.#lastInput.then(action);
    this.#lastInput = done.catch(() => {});
    return done;
  }

  resize(size: TerminalSize): void {
    if (!this.#streams.terminal) throw new Refusal("internal", "the process has no terminal");
    resizeTerminal(this.#streams.terminal, size);
  }
}

/** In the words of E2B's envd, which clients show and sometimes match. */
function describe(exit: Exit, isOutOfMemory: boolean): ProcessEvent_EndEventJson {
  if ("code" in exit) {
    const status = `exit status ${exit.code}`;
    return { exitCode: exit.code, exited: true, status, error: exit.code === 0 ? undefined : status };
  }
  const status = `signal: ${Deno.UnsafePointerView.getCString(libc().strsignal(exit.signal)!).toLowerCase()}`;
  return { exitCode: -1, exited: false, status, error: isOutOfMemory ? `${status} (out of memory)` : status };
}
