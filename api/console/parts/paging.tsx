import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { unwrap } from "../../../openapi/client.ts";
import { type Loading, useLoad } from "../live.ts";

const PAGE_SIZE = 100;

type Call<Item> = Promise<{ data?: Item[]; error?: unknown; response: Response }>;

/** One page of a list, kept current, and the buttons that turn it. New `inputs` go back to the first. */
export function usePage<Item>(
  list: (query: { nextToken?: string; limit: number }) => Call<Item>,
  inputs: unknown[] = [],
): [Loading<Item[]>, JSX.Element | null] {
  const tokens = useMemo<(string | undefined)[]>(() => [undefined], inputs);
  const [turned, turn] = useState({ tokens, at: 0 });
  const at = turned.tokens === tokens ? turned.at : 0;
  const page = useLoad(async () => {
    const call = list({ nextToken: tokens[at], limit: PAGE_SIZE });
    const items = await unwrap(call);
    tokens[at + 1] = (await call).response.headers.get("X-Next-Token") ?? undefined;
    return items;
  }, [tokens, at]);
  const buttons = (
    <div class="actions">
      <span class="dim">Page {at + 1}</span>
      <button type="button" disabled={at === 0} onClick={() => turn({ tokens, at: at - 1 })}>Previous</button>
      <button type="button" disabled={!tokens[at + 1]} onClick={() => turn({ tokens, at: at + 1 })}>Next</button>
    </div>
  );
  return [page, at > 0 || tokens[1] ? buttons : null];
}
