import { destination, type DestinationStream, type Logger, pino, stdTimeFunctions } from "pino";
import { currentTrace } from "../vmm/sys/trace.ts";
import { withoutQuery } from "./db/database.ts";

/** JSON lines on standard error. Those written on behalf of a request carry its id and team. */
export function createLogger(level: string, stream: DestinationStream = destination({ fd: 2, sync: true })): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    mixin: () => ({ requestId: currentTrace()?.requestId, team: currentTrace()?.caller?.teamId }),
    serializers: { err: describeError },
  }, stream);
}

/** Only the message, stack and code: other properties can hold a query's parameters or a request's headers. */
function describeError(thrown: unknown): unknown {
  const error = withoutQuery(thrown);
  if (!(error instanceof Error)) return String(error);
  const cause = error instanceof SuppressedError ? [error.suppressed, error.error] : [error.cause].filter(Boolean);
  const { code } = error as { code?: unknown };
  const causes = cause.length ? cause.map(describeError) : undefined;
  return { message: error.message, code, stack: error.stack, causes };
}
