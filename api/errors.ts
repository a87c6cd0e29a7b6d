import { VmmError, type VmmErrorCode } from "../vmm/sys/errors.ts";
import { isLostRace, isOutage } from "./db/database.ts";

export type ErrorCode =
  | VmmErrorCode
  | "unauthenticated"
  | "too_large"
  | "unsupported"
  | "timed_out"
  /** Our own fault. The caller is told nothing more. */
  | "internal";

export interface ApiErrorOptions extends ErrorOptions {
  /** For programs that need more than the status. */
  errorCode?: string;
  /** Repeating the request can do nothing twice, and may well succeed. */
  retry?: boolean;
}

/** A failure whose message is for the caller. `api/http` turns its code into a status. */
export class ApiError extends Error {
  constructor(readonly code: ErrorCode, message: string, readonly options: ApiErrorOptions = {}) {
    super(message, options);
    this.name = "ApiError";
  }
}

/** Another node's refusal, which the caller gets as it came. */
export class PeerError extends ApiError {
  constructor(readonly body: { code: number; message: string; error_code?: string }) {
    super("unavailable", body.message);
  }
}

/** The one place that decides what a failure means to a client. */
export function toApiError(cause: unknown): ApiError {
  if (cause instanceof ApiError) return cause;
  // When undoing a failure failed as well, the first failure is the one to report.
  if (cause instanceof SuppressedError) return toApiError(cause.suppressed);
  if (cause instanceof VmmError) {
    return new ApiError(cause.code, cause.message, { errorCode: cause.code, retry: cause.code === "busy" });
  }
  if (isLostRace(cause)) return tryAgain("Another request changed what this one needs");
  if (isOutage(cause)) {
    const message = "The database is unavailable. Running sandboxes are unaffected; try again shortly.";
    return tryAgain(message, "database_unavailable");
  }
  return new ApiError("internal", "Internal error. The server's log has the cause, under this request's id.");
}

export function invalid(message: string): ApiError {
  return new ApiError("invalid", message);
}

export function tryAgain(message: string, errorCode?: string): ApiError {
  return new ApiError("unavailable", message, { errorCode, retry: true });
}

export function notFound(what: string, name: string): ApiError {
  return new ApiError("not_found", `${what} ${JSON.stringify(name)} was not found`);
}
