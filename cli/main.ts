/** The `brood` command. */
import { constants } from "node:os";
import { reportFailure } from "./failure.ts";
import { createProgram } from "./program.ts";

if (import.meta.main) {
  try {
    await createProgram().parseAsync(Deno.args, { from: "user" });
  } catch (error) {
    // Whoever read our output has seen enough, as `head` does.
    if (error instanceof Deno.errors.BrokenPipe) Deno.exitCode = 128 + constants.signals.SIGPIPE;
    else reportFailure(error);
  }
  // A read of standard input may still be pending.
  Deno.exit();
}
