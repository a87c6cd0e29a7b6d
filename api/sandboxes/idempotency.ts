import { isUniqueViolation } from "../db/database.ts";
import type { SandboxRow } from "../db/schema/index.ts";
import { ApiError } from "../errors.ts";
import type { Context } from "./context.ts";
import { type CreateRequest, hashOfRequest } from "./request.ts";

/** Calls `create`, unless the request's idempotency key has made a sandbox already: then that is the answer. */
export async function createOnce(
  { rows }: Context,
  request: CreateRequest,
  create: () => Promise<SandboxRow>,
  reconciled: (id: string) => Promise<SandboxRow | undefined>,
): Promise<SandboxRow> {
  async function replay(): Promise<SandboxRow | undefined> {
    const found = await rows.findByKey(request.caller.teamId, request.idempotencyKey!);
    if (found && found.requestHash !== hashOfRequest(request)) {
      const message = "This Idempotency-Key was used for a different request";
      throw new ApiError("conflict", message, { errorCode: "idempotency_request_mismatch" });
    }
    return found && await reconciled(found.id);
  }

  return await replay() ?? await create().catch(async (error) => {
    // Another node had the same request at the same time.
    const winner = isUniqueViolation(error) && await replay();
    if (!winner) throw error;
    return winner;
  });
}
