import { messageOf, VmmError } from "../../sys/errors.ts";
import { sendHttp } from "../../sys/http.ts";

/** Firecracker's answers are a line or two. More than this comes from a process that a guest has taken over. */
const MAX_ANSWER_BYTES = 64 * 1024;
/** A capture of a very large guest is the slowest request. A process that takes longer than this is stuck. */
const TIMEOUT_MS = 300_000;

export type ApiRequest = readonly [method: "GET" | "PUT" | "PATCH", path: string, body?: object];

/** Firecracker understood a request and refused it. */
export class ApiFault extends Error {
  constructor([method, path]: ApiRequest, readonly reason: string) {
    super(`Firecracker refused ${method} ${path}: ${reason}`);
    this.name = "ApiFault";
  }
}

/** Sends one request, on a connection of its own, so that an idle VM costs the server no descriptor. */
export async function send(socketPath: string, request: ApiRequest, timeoutMs = TIMEOUT_MS): Promise<void> {
  const [method, path, body] = request;
  let reason: string;
  try {
    const url = new URL(path, "http://firecracker");
    const response = await sendHttp(url, { socketPath, method, body: JSON.stringify(body), timeoutMs });
    const text = await response.text(MAX_ANSWER_BYTES);
    if (response.status < 300) return;
    reason = String(JSON.parse(text).fault_message);
  } catch (cause) {
    throw new VmmError("unavailable", `Firecracker failed at ${method} ${path}: ${messageOf(cause)}`, { cause });
  }
  throw new ApiFault(request, reason.slice(0, 1000));
}
