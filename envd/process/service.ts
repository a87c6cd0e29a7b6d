import {
  type ConnectResponseJson,
  Process,
  type ProcessInput,
  type PTY,
  Signal,
} from "../../openapi/generated/process_pb.ts";
import { Refusal } from "../errors.ts";
import type { Identity } from "../identity.ts";
import { type Rpc, rpcRoutes } from "../rpc/connect.ts";
import type { EventStream } from "../rpc/event-stream.ts";
import { finishesWithin } from "../sys/timer.ts";
import type { CommandTable } from "./command-table.ts";
import type { Command } from "./command.ts";
import type { OutputHold } from "./output-hold.ts";
import { programFor } from "./program.ts";
import type { TerminalSize } from "./streams.ts";

/** A kill answers once its command is gone, unless that is stuck in the kernel. */
const KILL_WAIT_MS = 2000;
const MAX_TERMINAL_SIDE = 0xffff;

export function processRoutes(commands: CommandTable, identity: Identity): [string, Rpc][] {
  return rpcRoutes(Process, {
    start({ process, pty, stdin, tag }, { username, timeoutMs, endsWithProgram }, stream) {
      if (!process) throw new Refusal("invalid_argument", "the request names no process");
      const config = { cmd: process.cmd, args: process.args, envs: process.envs, cwd: process.cwd };
      const program = programFor(config, identity.caller(username), identity.env);
      const options = { terminal: pty && sizeOf(pty), hasStdin: stdin ?? true, timeoutMs, endsWithProgram };
      return follow(commands.start(program, options, { config, tag }), commands.hold, stream);
    },

    connect: ({ process }, _call, stream) => follow(commands.findRunningOrEnded(process), commands.hold, stream),

    list: () => ({
      processes: [...commands.running].map(({ command, config, tag }) => ({ pid: command.pid, config, tag })),
    }),

    async sendInput({ process, input }) {
      await write(commands.findRunning(process), input);
      return {};
    },

    async streamInput(requests) {
      let command: Command | undefined;
      for await (const { event } of requests) {
        if (event.case === "start") command = commands.findRunning(event.value.process);
        if (event.case !== "data") continue;
        if (!command) throw new Refusal("invalid_argument", "input came before the start event");
        await write(command, event.value.input);
      }
      return {};
    },

    async closeStdin({ process }) {
      await commands.findRunning(process).closeStdin();
      return {};
    },

    async sendSignal({ process, signal }) {
      const command = commands.findRunning(process);
      if (signal !== Signal.SIGKILL && signal !== Signal.SIGTERM) {
        throw new Refusal("invalid_argument", "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
      }
      command.signal(signal);
      if (signal === Signal.SIGKILL) await finishesWithin(KILL_WAIT_MS, command.ended);
      return {};
    },

    update({ process, pty }) {
      const command = commands.findRunning(process);
      if (pty) command.resize(sizeOf(pty));
      return {};
    },
  });
}

async function follow(command: Command, hold: OutputHold, stream: EventStream<ConnectResponseJson>): Promise<void> {
  using reader = command.output.subscribe(stream.socket, stream.wake);
  await stream.send({ event: { start: { pid: command.pid } } });
  while (true) {
    const chunk = hold.isOn ? undefined : reader.take();
    if (chunk) {
      await stream.send({ event: { data: { [chunk.channel]: chunk.bytes.toBase64() } } });
      reader.markSent();
    } else if (command.end && !hold.isOn) {
      return await stream.send({ event: { end: command.end } });
    } else {
      await stream.idle({ event: { keepalive: {} } });
    }
  }
}

function write(command: Command, message: ProcessInput | undefined): Promise<void> {
  if (!message?.input.case) throw new Refusal("invalid_argument", "the input must be for stdin or for pty");
  return command.write(message.input.case, message.input.value);
}

function sizeOf({ size }: PTY): TerminalSize {
  const { cols = 80, rows = 24 } = size ?? {};
  if (Math.max(cols, rows) > MAX_TERMINAL_SIDE) {
    throw new Refusal("invalid_argument", `a terminal has at most ${MAX_TERMINAL_SIDE} rows and columns`);
  }
  return { cols, rows };
}
