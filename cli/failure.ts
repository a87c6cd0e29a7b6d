/** The one place that turns an error into words for the user. */
import { BroodError } from "../openapi/client.ts";
import { messageOf } from "../vmm/sys/errors.ts";
import { CliError } from "./errors.ts";
import { note, printableLines, styled } from "./output.ts";

const REMEDIES: Record<number, string> = {
  403: "`brood env` shows the key in use. An admin can make another with `brood key create`.",
  404: "`brood ls`, `brood template ls` and `brood snapshot ls` show what there is.",
  429: "The server is full. Try again, or pause or remove some sandboxes.",
  507: "Free some disk space on the server: remove sandboxes, snapshots or templates, then run `brood gc`.",
};

/** Prints the error and makes the process end in failure. */
export function reportFailure(error: unknown): void {
  const isBug = error instanceof TypeError || error instanceof ReferenceError;
  const text = printableLines(isBug && error.stack || messageOf(error));
  console.error("%s %s", styled("red", "brood:", Deno.stderr), text);
  const remedy = remedyFor(error);
  if (remedy) note(remedy);
  Deno.exitCode = 1;
}

/** Acts on each name in turn. One that fails is reported, and does not hold up the rest. */
export async function forEachName(names: string[], act: (name: string) => Promise<unknown>): Promise<void> {
  for (const name of names) await act(name).catch(reportFailure);
}

function remedyFor(error: unknown): string | undefined {
  if (error instanceof CliError) return error.remedy;
  if (!(error instanceof BroodError)) return undefined;
  const { message, requestID } = error.body;
  if (message === undefined) return "That answer is not Brood's. Check the URL that `brood env` shows.";
  if (error.body.error_code === "quota_exceeded") return "An admin can raise it with `brood team quota`.";
  return REMEDIES[error.status]
    ?? (error.status >= 500 && requestID ? `The server's log has more under ${requestID}.` : undefined);
}
