import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { VmmError, type VmmErrorCode } from "../vmm/sys/errors.ts";
import { isLostRace, isOutage } from "./db/database.ts";

export interface ApiErrorOptions extends ErrorOptions {
  /** For programs that need more than the status. */
  errorCode?: string;
  /** Repeating the request can do nothing twice, and may well succeed. */
  retry?: boolean;
}

/** A failure whose message is for the caller. */
export class ApiError extends Error {
  constructor(readonly status: ContentfulStatusCode, message: string, readonly options: ApiErrorOptions = {}) {
    super(message, options);
    this.name = "ApiError";
  }
}

const VMM_STATUS: Record<VmmErrorCode, ContentfulStatusCode> = {
  invalid: 400,
  forbidden: 403,
  not_found: 404,
  // Not 409, which the SDKs read as "already paused" or "already running".
  incompatible: 422,
  busy: 429,
  unavailable: 503,
  disk_full: 507,
};

/** The one place that decides what a failure means to a client. A 500 is our fault, and tells nothing more. */
export function toApiError(cause: unknown): ApiError {
  if (cause instanceof ApiError) return cause;
  // When undoing a failure failed as well, the first failure is the one to report.
  if (cause instanceof SuppressedError) return toApiError(cause.suppressed);
  if (cause instanceof HTTPException) return new ApiError(cause.status, cause.message);
  if (cause instanceof VmmError) {
    return new ApiError(VMM_STATUS[cause.code], cause.message, { errorCode: cause.code, retry: cause.code === "busy" });
  }
  if (isLostRace(cause)) return new ApiError(503, "Another request changed what this one needs", { retry: true });
  if (isOutage(cause)) {
    const message = "The database is unavailable. Running sandboxes are unaffected; try again shortly.";
    return new ApiError(503, message, { errorCode: "database_unavailable", retry: true });
  }
  return new ApiError(500, "Internal error. The server's log has the cause, under this request's id.");
}

export function errorBody(error: ApiError): { code: number; message: string; error_code?: string } {
  return { code: error.status, message: error.message, error_code: error.options.errorCode };
}

export function notFound(what: string, name: string): ApiError {
  return new ApiError(404, `${what} ${JSON.stringify(name)} was not found`);
}

/** Nothing is accepted and then ignored: a field that Brood cannot honour must be absent or empty. */
export function refuseUnsupported(fields: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(fields)) {
    const isEmpty = value === undefined || value === null
      || (typeof value === "object" && Object.keys(value).length === 0);
    if (!isEmpty) throw new ApiError(400, `Brood does not support ${name}`, { errorCode: "unsupported" });
  }
}
