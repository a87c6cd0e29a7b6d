/** A sandbox's envd, reached through the proxy as the SDKs do. All that it answers is a hostile guest's text. */
import { type Client, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import type { Schemas } from "../../openapi/client.ts";
import { Filesystem } from "../../openapi/generated/filesystem_pb.ts";
import { Process } from "../../openapi/generated/process_pb.ts";
import { bytes } from "./format.ts";

const MAX_OUTPUT_CHARACTERS = 2 ** 18;
const COMMAND_TIMEOUT_MS = 300_000;

export interface CommandResult {
  exitCode: number;
  output: string;
}

export class Guest {
  readonly processes: Client<typeof Process>;
  readonly files: Client<typeof Filesystem>;

  constructor(private readonly sandbox: Schemas["SandboxDetail"]) {
    const transport = createConnectTransport({ baseUrl: location.origin, useBinaryFormat: true, fetch: this.#fetch });
    this.processes = createClient(Process, transport);
    this.files = createClient(Filesystem, transport);
  }

  /** Of a long output, the end is kept. */
  async run(command: string): Promise<CommandResult> {
    const request = { process: { cmd: "/bin/sh", args: ["-lc", command] }, stdin: false };
    const decoder = new TextDecoder();
    let output = "";
    for await (const response of this.processes.start(request, { timeoutMs: COMMAND_TIMEOUT_MS })) {
      const event = response.event?.event;
      if (event?.case === "end") return { exitCode: event.value.exitCode, output };
      if (event?.case !== "data") continue;
      output = (output + decoder.decode(event.value.output.value, { stream: true })).slice(-MAX_OUTPUT_CHARACTERS);
    }
    throw new Error("The sandbox stopped before the command ended");
  }

  /** Typed as plain bytes, since a blob's URL has the console's origin, and a page there could read the session. */
  async read(path: string, maxBytes: number): Promise<Blob> {
    const reader = (await this.#transfer(path, {})).body!.getReader();
    const chunks: BlobPart[] = [];
    for (let next, total = 0; !(next = await reader.read()).done; chunks.push(next.value)) {
      if ((total += next.value.length) <= maxBytes) continue;
      await reader.cancel();
      throw new Error(`The file is larger than ${bytes(maxBytes)}. "brood cp" copies files of any size.`);
    }
    return new Blob(chunks, { type: "application/octet-stream" });
  }

  async write(path: string, file: File): Promise<void> {
    const body = new FormData();
    body.set("file", file);
    await this.#transfer(path, { method: "POST", body });
  }

  async #transfer(path: string, init: RequestInit): Promise<Response> {
    const response = await this.#fetch(`/files?${new URLSearchParams({ path })}`, init);
    if (!response.ok) throw new Error((await response.json()).message);
    return response;
  }

  /** The guest can set no cookie, leave nothing in the cache and send the browser nowhere. */
  readonly #fetch = (url: RequestInfo | URL, init?: RequestInit): Promise<Response> => {
    const headers = new Headers(init?.headers);
    headers.set("E2b-Sandbox-Id", this.sandbox.sandboxID);
    if (this.sandbox.envdAccessToken) headers.set("X-Access-Token", this.sandbox.envdAccessToken);
    return fetch(url, { ...init, headers, credentials: "omit", cache: "no-store", redirect: "error" });
  };
}
