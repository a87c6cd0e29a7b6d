import { type SQL, sql } from "drizzle-orm";
import { Buffer } from "node:buffer";
import { textAroundToken } from "../../vmm/index.ts";
import { VmmError } from "../../vmm/sys/errors.ts";
import type { Database } from "../db/database.ts";
import { sandboxes } from "../db/schema/index.ts";
import type { SignedLink, Signer } from "./routing.ts";

/** So many of the most recently paused are always tried. */
const RECENT_SLEEPERS = 1000;
const FULL_SEARCH_INTERVAL_MS = 1000;

/**
 * Finds who signed a link, among the sandboxes that run on other nodes or that traffic can wake. That takes a hash for
 * each, and anyone can ask, so the database does the hashing and a search of all is rationed.
 */
export class Signers {
  #nextFullSearchMs = 0;

  constructor(private readonly db: Database, private readonly nodeId: string) {}

  async find({ method, query }: SignedLink): Promise<Signer[]> {
    const [, digest] = /^v1_([A-Za-z0-9+/]{43})$/.exec(query.get("signature") ?? "") ?? [];
    if (!digest) return [];
    const [before, after] = textAroundToken(method, query).map((text) => Buffer.from(text).toString("base64"));
    const bytes = (base64: string): SQL => sql`decode(${base64}, 'base64')`;
    const signs = sql`sha256(${bytes(before)} || convert_to("accessToken", 'UTF8') || ${bytes(after)}) = ${
      bytes(`${digest}=`)
    }`;
    const tokens =
      sql`select ${sandboxes.id} as "sandboxId", ${sandboxes.accessToken} as "accessToken" from ${sandboxes}`;
    const sleeping = sql`${tokens} where state = 'paused' and auto_resume order by end_at desc`;
    // As two ranges, so that the index skips this node's own.
    const elsewhere = sql`${tokens} where state = 'running' and (node_id < ${this.nodeId} or node_id > ${this.nodeId})`;
    const search = (among: SQL): Promise<Signer[]> =>
      this.db.execute(sql`select * from (${among}) tokens where ${signs}`).then((rows) => rows as never, () => []);

    const asleep = sql`${tokens} where asleep_until is not null and not auto_resume`;
    const found = await search(sql`${elsewhere} union all ${asleep} union all (${sleeping} limit ${RECENT_SLEEPERS})`);
    const older = sql`${sleeping} offset ${RECENT_SLEEPERS}`;
    if (found.length > 0 || (await this.db.execute(sql`${older} limit 1`).catch(() => [])).length === 0) return found;
    if (performance.now() < this.#nextFullSearchMs) {
      throw new VmmError("busy", "too many signatures match no recent sandbox. Name the sandbox in the link's host.");
    }
    this.#nextFullSearchMs = performance.now() + FULL_SEARCH_INTERVAL_MS;
    return await search(older);
  }
}
