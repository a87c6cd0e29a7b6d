/** Commands that the server itself runs in a guest, through envd's ordinary interface. */
import { createClient } from "@connectrpc/connect";
import { createFetchClient } from "@connectrpc/connect/protocol";
import { createTransport } from "@connectrpc/connect/protocol-connect";
import { Buffer } from "node:buffer";
import { ENVD_PORT } from "../../envd/wire.ts";
import { Process, type ProcessEvent } from "../../openapi/generated/process_pb.ts";
import { VmmError } from "../../vmm/errors.ts";
import type { Machine } from "../../vmm/machines/machine.ts";

const MAX_MESSAGE_BYTES = 4 << 20;

export interface GuestCommand {
  command: string;
  user: string;
  signal?: AbortSignal;
}

/** Returns once the command has started, and leaves it running. */
export async function startInGuest(machine: Machine, command: GuestCommand): Promise<void> {
  for await (const { event } of eventsOf(machine, command)) if (event.case === "start") return;
  throw new VmmError("unavailable", "The guest did not start a command");
}

/** Returns the exit code. */
export async function runInGuest(machine: Machine, command: GuestCommand): Promise<number> {
  for await (const { event } of eventsOf(machine, command)) if (event.case === "end") return event.value.exitCode;
  throw new VmmError("unavailable", "The guest did not finish a command");
}

async function* eventsOf(machine: Machine, { command, user, signal }: GuestCommand): AsyncGenerator<ProcessEvent> {
  const transport = createTransport({
    baseUrl: `http://${machine.address}:${ENVD_PORT}`,
    httpClient: createFetchClient(fetch),
    useBinaryFormat: false,
    interceptors: [],
    acceptCompression: [],
    sendCompression: null,
    compressMinBytes: Infinity,
    readMaxBytes: MAX_MESSAGE_BYTES,
    writeMaxBytes: MAX_MESSAGE_BYTES,
  });
  const done = new AbortController();
  const responses = createClient(Process, transport).start(
    { process: { cmd: "/bin/bash", args: ["-l", "-c", command] }, stdin: false },
    {
      headers: {
        "x-access-token": machine.identity.accessToken ?? "",
        authorization: `Basic ${Buffer.from(`${user}:`).toString("base64")}`,
      },
      signal: AbortSignal.any([done.signal, machine.gone, ...signal ? [signal] : []]),
    },
  );
  try {
    for await (const { event } of responses) if (event) yield event;
  } finally {
    done.abort();
  }
}
