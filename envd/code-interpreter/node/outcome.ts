/** What a cell returned or threw, as the SDKs take it. */
import { inspect, isDeepStrictEqual, types } from "node:util";
import { failure, type Output } from "../protocol.ts";

const WHOLE = { maxArrayLength: null, maxStringLength: null };
/** A line of a stack that is Node's or ours. */
const FOREIGN_FRAME = /\n +at .*(node:|\/node-kernel\.mjs|Promise \(<anonymous>).*?(?=( {)?$)/gm;

export function resultOf(value: unknown): Output | null {
  if (value === undefined) return null;
  const json = isPlainData(value) ? value : undefined;
  // Any other object, such as a server, leads on to much of Node itself.
  const text = typeof value === "string" ? value : inspect(value, json ? { ...WHOLE, depth: null } : WHOLE);
  return { type: "result", is_main_result: true, text, json };
}

/** Whether it is an array or an object that JSON holds exactly. */
function isPlainData(value: unknown): boolean {
  try {
    return typeof value === "object" && value !== null && isDeepStrictEqual(JSON.parse(JSON.stringify(value)), value);
  } catch {
    return false;
  }
}

export function errorOf(thrown: unknown): Output {
  if (!types.isNativeError(thrown) && !(thrown instanceof Error)) {
    return failure("Error", typeof thrown === "string" ? thrown : inspect(thrown));
  }
  const traceback = inspect(thrown).replace(FOREIGN_FRAME, "");
  return failure(String(thrown.name), String(thrown.message), traceback);
}
