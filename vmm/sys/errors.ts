export type VmmErrorCode =
  /** The caller's input is at fault. */
  | "invalid"
  /** An image or a guest's port is not there. */
  | "not_found"
  /** Something of that name is in the way. */
  | "conflict"
  /** The operator's policy or a registry says no. */
  | "forbidden"
  /** A snapshot cannot be restored on this host. */
  | "incompatible"
  /** Stored data is missing, cut short or fails its checksum. */
  | "damaged"
  /** The host's disk is full, or down to its reserve. */
  | "disk_full"
  /** The admission queue is full. */
  | "busy"
  /** A registry, an object store or a guest does not answer. Trying again may help. */
  | "unavailable";

/** A failure that callers act on. Its message is fit to show to the API's user. */
export class VmmError extends Error {
  constructor(readonly code: VmmErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "VmmError";
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error as plain data, for another thread or process. */
export interface Failure {
  code?: VmmErrorCode;
  message: string;
}

export function failureOf(error: unknown): Failure {
  return { code: error instanceof VmmError ? error.code : undefined, message: messageOf(error) };
}

export function errorOf({ code, message }: Failure): Error {
  return code ? new VmmError(code, message) : new Error(message);
}
