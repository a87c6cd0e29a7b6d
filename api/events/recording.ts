/** How the other subjects write an event, in the commit that makes the change. */
import { currentTrace } from "../../vmm/sys/trace.ts";
import type { Database } from "../db/database.ts";
import { type EventData, events } from "../db/schema/index.ts";

export type AdminAction =
  | "key.created"
  | "key.revoked"
  | "quotas.set"
  | "team.deleted"
  | "node.drained"
  | "node.undrained"
  | "node.checked"
  | "secret_key.rotated"
  | "build_cache.pruned"
  | "garbage.collected";

/** Adds the key of the request that is being answered, if there is one. */
export function withKey(data: EventData): EventData {
  const caller = currentTrace()?.caller;
  return { ...data, key_name: caller?.keyName, key_id: caller?.keyId };
}

export async function recordAdminAction(db: Database, action: AdminAction, data: EventData): Promise<void> {
  await db.insert(events).values({ type: `admin.${action}`, data: withKey(data) });
}
