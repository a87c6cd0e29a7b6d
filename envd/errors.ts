/** Connect's error codes with their HTTP statuses, and one of ours: SDKs take `resource_exhausted` for a rate limit. */
const STATUSES = {
  invalid_argument: 400,
  failed_precondition: 400,
  unauthenticated: 401,
  permission_denied: 403,
  not_found: 404,
  already_exists: 409,
  resource_exhausted: 429,
  canceled: 499,
  internal: 500,
  unimplemented: 501,
  unavailable: 503,
  deadline_exceeded: 504,
  disk_full: 507,
} as const;

export type ErrorCode = keyof typeof STATUSES;

/** A failure to report to the caller. */
export class Refusal extends Error {
  constructor(readonly code: ErrorCode, message: string) {
    super(message);
  }

  get status(): number {
    return STATUSES[this.code];
  }
}

const CODES_BY_ERRNO: Record<string, ErrorCode> = {
  ENOENT: "not_found",
  ENOTDIR: "not_found",
  E2BIG: "invalid_argument",
  EEXIST: "invalid_argument",
  EINVAL: "invalid_argument",
  EISDIR: "invalid_argument",
  ENAMETOOLONG: "invalid_argument",
  ENOEXEC: "invalid_argument",
  ENOTEMPTY: "invalid_argument",
  EXDEV: "invalid_argument",
  ELOOP: "failed_precondition",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
  EAGAIN: "resource_exhausted",
  EMFILE: "resource_exhausted",
  ENOMEM: "resource_exhausted",
  EDQUOT: "disk_full",
  ENOSPC: "disk_full",
};

/** The errno's name, such as `ENOENT`, if a system call of ours or Deno's failed. */
export function errnoName(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const message = error instanceof Error ? error.message : String(error);
  return new Refusal(CODES_BY_ERRNO[errnoName(error) ?? ""] ?? "internal", message);
}

/** For `catch`: turns a missing file into `undefined`. */
export function ignoreMissing(error: unknown): undefined {
  if (asRefusal(error).code !== "not_found") throw error;
}
