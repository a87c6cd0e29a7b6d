import type { ServerResponse } from "node:http";
import { LAST_BYTES_MS } from "./limits.ts";

/** Those to which AgentENV gives another status than E2B. */
export type RefusalKind = "not_found" | "traffic_token" | "not_woken" | "timed_out";

/** An answer that the listener gives itself, in the API's error shape. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: Record<string, string | number> = {},
    readonly kind?: RefusalKind,
  ) {
    super(message);
    this.name = "Refusal";
  }

  /** If the response has begun, breaks the connection instead, so that the client cannot take it for complete. */
  send(response: ServerResponse): void {
    if (response.headersSent) return breakOff(response);
    const body = JSON.stringify({ code: this.status, message: this.message, ...this.details });
    response.writeHead(this.status, "", {
      "Content-Type": "application/json",
      "Content-Length": Buffer.byteLength(body),
      "Access-Control-Allow-Origin": "*",
      ...(this.status === 429 || this.status === 503) && { "Retry-After": "1" },
    }).end(body);
    // Unlike Node, Deno never gets past an unread upload, and the next request on its connection would hang.
    response.req.resume();
  }
}

/** The client still gets what was written, since the guest counts that as delivered. */
function breakOff(response: ServerResponse): void {
  const { socket } = response;
  if (!socket?.writableLength) return void response.destroy();
  const timer = setTimeout(() => socket.destroy(), LAST_BYTES_MS);
  socket.once("close", () => clearTimeout(timer)).destroySoon();
}

// The SDKs choose their error by the words "was not found" and "port is not open".

export function sandboxNotFound(sandboxId: string): Refusal {
  return new Refusal(502, "The sandbox was not found", { sandboxId }, "not_found");
}

export function portNotOpen(sandboxId: string, port: number): Refusal {
  return new Refusal(502, "The sandbox is running but port is not open", { sandboxId, port });
}
