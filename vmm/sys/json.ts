import type { z } from "zod";
import { VmmError } from "./errors.ts";

/** The error never quotes the document, which may hold a secret. */
export function parseDocument<T>(schema: z.ZodType<T>, document: Uint8Array, what: string): T {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(document));
  } catch {
    throw new VmmError("invalid", `${what} is not JSON`);
  }
  const { success, data, error } = schema.safeParse(json);
  if (success) return data;
  const where = error.issues[0].path.join(".").slice(0, 100);
  throw new VmmError("invalid", `${what} is not in a supported format${where && `, at ${where}`}`);
}
