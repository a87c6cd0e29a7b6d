/** Commands that the server itself runs in a guest, through envd's ordinary interface. */
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import type { UniversalClientFn } from "@connectrpc/connect/protocol";
import { createTransport } from "@connectrpc/connect/protocol-connect";
import { Buffer } from "node:buffer";
import { request } from "node:http";
import { pipeline } from "node:stream/promises";
import { ENVD_PORT } from "../../envd/wire.ts";
import { Process, type ProcessEvent } from "../../openapi/generated/process_pb.ts";
import type { Machine } from "../../vmm/machines/machine.ts";
import { VmmError } from "../../vmm/sys/errors.ts";

const MAX_MESSAGE_BYTES = 4 << 20;

export interface GuestCommand {
  /** Text for a login shell, or a program and its arguments. */
  command: string | readonly string[];
  user: string;
  workdir?: string;
  env?: Record<string, string>;
  /** Ends our wait, not the command. */
  signal?: AbortSignal;
  onOutput?(text: string): void;
}

/** Returns once the command has started, and leaves it running. */
export async function startInGuest(machine: Machine, command: GuestCommand): Promise<void> {
  for await (const { event } of eventsOf(machine, command)) if (event.case === "start") return;
  throw new VmmError("unavailable", "The guest did not start a command");
}

/** Returns the exit code. */
export async function runInGuest(machine: Machine, command: GuestCommand): Promise<number> {
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder(), pty: new TextDecoder() };
  for await (const { event } of eventsOf(machine, command)) {
    if (event.case === "end") return event.value.exitCode;
    const output = event.case === "data" ? event.value.output : undefined;
    if (output?.case) command.onOutput?.(decoders[output.case].decode(output.value, { stream: true }));
  }
  throw new VmmError("unavailable", "The guest did not finish a command");
}

/** Writes a file as root. */
export async function writeInGuest(
  machine: Machine,
  path: string,
  content: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  const query = new URLSearchParams({ path, username: "root" });
  const done = new AbortController();
  const { status } = await askGuest({
    url: `http://${machine.address}:${ENVD_PORT}/files?${query}`,
    method: "POST",
    header: new Headers({
      "x-access-token": machine.identity.accessToken ?? "",
      "content-type": "application/octet-stream",
    }),
    body: content,
    signal: AbortSignal.any([done.signal, machine.gone, signal]),
  }).catch((cause) => Promise.reject(new VmmError("unavailable", "The guest broke off an upload", { cause })));
  done.abort();
  if (status === 200) return;
  throw new VmmError("invalid", status === 507 ? "The guest's disk is full" : `The guest answered ${status}`);
}

/** Not `fetch`, which would follow a guest's redirects, obey HTTP_PROXY, and keep connections to former guests. */
const askGuest: UniversalClientFn = ({ url, method, header, body = [], signal }) =>
  new Promise((resolve, reject) => {
    const call = request(url, { method, headers: Object.fromEntries(header), agent: false, signal }, (response) => {
      const header = new Headers({ "content-type": response.headers["content-type"] ?? "" });
      resolve({ status: response.statusCode!, header, body: response.on("error", reject), trailer: new Headers() });
    });
    pipeline(body, call.on("error", reject)).catch(reject);
  });

async function* eventsOf(machine: Machine, wanted: GuestCommand): AsyncGenerator<ProcessEvent> {
  const { command, user, workdir: cwd, env: envs, signal } = wanted;
  const [cmd, ...args] = typeof command === "string" ? ["/bin/bash", "-l", "-c", command] : command;
  const transport = createTransport({
    baseUrl: `http://${machine.address}:${ENVD_PORT}`,
    httpClient: askGuest,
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
    { process: { cmd, args, cwd, envs }, stdin: false },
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
  } catch (error) {
    signal?.throwIfAborted();
    const { code, rawMessage } = ConnectError.from(error);
    const codeName = Code[code].replace(/\B[A-Z]/g, "_$&").toLowerCase();
    throw new VmmError("invalid", `${codeName}: ${rawMessage.slice(0, 500)}`, { cause: error });
  } finally {
    done.abort();
  }
}
