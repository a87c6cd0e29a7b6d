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

/** A value that is JSON already, and is passed on to the letter. */
export class JsonText {
  constructor(readonly text: string) {}
}

/** Like `JSON.stringify`, with each `JsonText` as it stands. */
export function toJson(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${toJson(member)}`)}}`;
}
