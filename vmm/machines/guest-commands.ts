/** Commands that the server itself runs in a guest, through envd's ordinary interface. */
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import type { UniversalClientFn } from "@connectrpc/connect/protocol";
import { createTransport } from "@connectrpc/connect/protocol-connect";
import { Buffer } from "node:buffer";
import { ENDS_WITH_PROGRAM_HEADER, ENVD_PORT, type GuestIdentity } from "../../envd/wire.ts";
import { Process, type ProcessEvent } from "../../openapi/generated/process_pb.ts";
import type { Chunks } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import { type HttpRequest, type HttpResponse, sendHttp } from "../sys/http.ts";

const MAX_MESSAGE_BYTES = 4 << 20;

/** What this needs of a machine. */
interface Guest {
  address: string;
  identity: GuestIdentity;
  gone: AbortSignal;
}

export interface GuestCommand {
  /** Text for a login shell, or a program and its arguments. */
  command: string | readonly string[];
  user: string;
  workdir?: string;
  env?: Record<string, string>;
  /** Otherwise it ends when the children that it left have closed its output, too. */
  endsWithProgram?: boolean;
  /** Ends our wait, not the command. */
  signal?: AbortSignal;
  onOutput?(text: string): void;
}

/** Returns the exit code. */
export async function runInGuest(machine: Guest, command: GuestCommand): Promise<number> {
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
  machine: Guest,
  path: string,
  content: Chunks,
  signal: AbortSignal,
): Promise<void> {
  (await askForFile(machine, path, { method: "POST", body: () => content, signal })).discard();
}

/** Reads a file as root. The guest decides how long it is. */
export async function readInGuest(machine: Guest, path: string, signal: AbortSignal): Promise<Chunks> {
  return (await askForFile(machine, path, { signal })).body;
}

async function askForFile(
  machine: Guest,
  path: string,
  request: HttpRequest & { signal: AbortSignal },
): Promise<HttpResponse> {
  const query = new URLSearchParams({ path, username: "root" });
  const answer = await sendHttp(new URL(`http://${machine.address}:${ENVD_PORT}/files?${query}`), {
    ...request,
    headers: { "x-access-token": machine.identity.accessToken ?? "", "content-type": "application/octet-stream" },
    signal: AbortSignal.any([machine.gone, request.signal]),
  }).catch((cause) => Promise.reject(new VmmError("unavailable", "The guest broke off a transfer", { cause })));
  const { status } = answer;
  if (status === 200) return answer;
  answer.discard();
  throw new VmmError("invalid", status === 507 ? "The guest's disk is full" : `The guest answered ${status}`);
}

const askGuest: UniversalClientFn = async ({ url, method, header, body, signal }) => {
  const headers = Object.fromEntries(header);
  const { status, ...answer } = await sendHttp(new URL(url), { method, headers, body: () => body ?? [], signal });
  const contentType = new Headers({ "content-type": answer.header("content-type") ?? "" });
  return { status, header: contentType, body: answer.body, trailer: new Headers() };
};

async function* eventsOf(machine: Guest, wanted: GuestCommand): AsyncGenerator<ProcessEvent> {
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
        ...wanted.endsWithProgram && { [ENDS_WITH_PROGRAM_HEADER]: "1" },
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
