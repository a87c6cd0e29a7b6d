/** What E2B's code-interpreter SDKs send and expect. */

export const CODE_INTERPRETER_PORT = 49999;

export type Environment = Record<string, string>;

/** The forms of one displayed value: `text`, `png`, `html` and so on. */
export type Formats = Record<string, unknown>;

/** One line of the answer to `POST /execute`. */
export type Output =
  | { type: "stdout" | "stderr"; text: string; timestamp: number }
  | { type: "error"; name: string; value: string; traceback: string }
  | { type: "result"; is_main_result: boolean } & Formats
  | { type: "number_of_executions"; execution_count: number }
  | { type: "keepalive" | "end_of_execution" };

export type Emit = (output: Output) => void;

export function printed(type: "stdout" | "stderr", text: string): Output {
  const unixTimeNs = Date.now() * 1e6;
  return { type, text, timestamp: unixTimeNs };
}

export function failure(name: string, value: string, traceback = `${name}: ${value}`): Output {
  return { type: "error", name, value, traceback };
}
