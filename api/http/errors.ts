import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Logger } from "pino";
import { currentTrace } from "../../vmm/sys/trace.ts";
import { type ErrorCode, PeerError, toApiError } from "../errors.ts";

const STATUS: Record<ErrorCode, ContentfulStatusCode> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  // Not 409, which the SDKs read as "already paused" or "already running".
  incompatible: 422,
  busy: 429,
  internal: 500,
  damaged: 500,
  unsupported: 501,
  unavailable: 503,
  timed_out: 504,
  disk_full: 507,
};

export function errorBody(cause: unknown): PeerError["body"] {
  if (cause instanceof HTTPException) return { code: cause.status, message: cause.message };
  if (cause instanceof PeerError) return cause.body;
  const { code, message, options } = toApiError(cause);
  return { code: STATUS[code], message, error_code: options.errorCode };
}

export function answerError(log: Logger, c: Context, err: Error): Response {
  const body = errorBody(err);
  if (body.code >= 500 && body.code !== 501) log[body.code === 500 ? "error" : "warn"]({ err }, "A request failed");
  // The SDKs would otherwise repeat any request, a create included, on the strength of its status alone.
  const { retry = false } = toApiError(err).options;
  c.header("Should-Retry", String(retry));
  if (retry) c.header("Retry-After", "1");
  return c.json({ ...body, requestID: currentTrace()?.requestId }, body.code as ContentfulStatusCode);
}
