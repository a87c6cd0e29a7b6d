/** The typed client of Brood's control plane. The npm package exports this module. */
import { EventSourceParserStream } from "eventsource-parser/stream";
import createClient, { type Client } from "openapi-fetch";
import type { components, paths } from "./generated/types.ts";

export type { components, operations, paths } from "./generated/types.ts";

/** The bodies of requests and responses, by name: `Schemas["ListedSandbox"]`. */
export type Schemas = components["schemas"];

export type BroodClient = Client<paths>;

export interface BroodClientOptions {
  /** Such as `http://127.0.0.1:8080`. */
  url: string;
  apiKey: string;
  /** For an admin key: the team to act on, or `*` to list all teams'. */
  team?: string;
  fetch?: (request: Request) => Promise<Response>;
}

/** The server answered with an error. */
export class BroodError extends Error {
  readonly status: number;
  readonly body: Partial<Schemas["Error"]>;

  constructor(status: number, body: Partial<Schemas["Error"]>) {
    super(body.message ?? `The server answered ${status}`);
    this.name = "BroodError";
    this.status = status;
    this.body = body;
  }
}

export function createBroodClient({ url, apiKey, team, fetch }: BroodClientOptions): BroodClient {
  return createClient<paths>({
    baseUrl: url,
    headers: { "X-API-Key": apiKey, "X-Team": team },
    querySerializer: { array: { style: "form", explode: false } },
    fetch,
  });
}

/** The body of a successful call. Any other answer is thrown as a `BroodError`. */
export async function unwrap<Data>(call: Promise<{ data?: Data; error?: unknown; response: Response }>): Promise<Data> {
  const { data, error, response } = await call;
  if (response.ok) return data as Data;
  throw new BroodError(response.status, typeof error === "object" && error !== null ? error : {});
}

/** Every item of a paged list. `page` is given the token to send as `nextToken`. */
export async function allPages<Item>(
  page: (nextToken: string | undefined) => Promise<{ data?: Item[]; error?: unknown; response: Response }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let nextToken: string | undefined;
  do {
    const call = page(nextToken);
    items.push(...await unwrap(call));
    nextToken = (await call).response.headers.get("X-Next-Token") ?? undefined;
  } while (nextToken);
  return items;
}

export type BroodEvent = Schemas["SandboxEvent"] | Schemas["AdminEvent"];

export interface FollowOptions {
  sandboxID?: string;
  signal?: AbortSignal;
  /** Called each time that the stream opens or is lost. Events wait for it. */
  onConnection?(isOpen: boolean): unknown;
}

const RECONNECT_MS = 1000;
/** Several of the server's heartbeats. */
const SILENCE_LIMIT_MS = 15_000;

/** Events from now on. After a break it goes on where it was. It ends with `signal`, or throws if it is refused. */
export async function* followEvents(
  client: BroodClient,
  { sandboxID, signal, onConnection }: FollowOptions = {},
): AsyncGenerator<BroodEvent> {
  let after: number | undefined;
  while (!signal?.aborted) {
    const dropped = new AbortController();
    let silence: ReturnType<typeof setTimeout> | undefined;
    const expectMore = (): void => {
      clearTimeout(silence);
      silence = setTimeout(() => dropped.abort(), SILENCE_LIMIT_MS);
    };
    try {
      expectMore();
      const request = {
        params: { query: { after, sandboxID } },
        signal: AbortSignal.any([dropped.signal, signal ?? dropped.signal]),
      };
      const body = await unwrap(client.GET("/events/stream", { ...request, parseAs: "stream" }));
      const parser = new EventSourceParserStream({ onComment: expectMore });
      const messages = body!.pipeThrough(new TextDecoderStream()).pipeThrough(parser).getReader();
      for (let next; !(next = await messages.read()).done; expectMore()) {
        after = Number(next.value.id);
        if (next.value.event === "open") await onConnection?.(true);
        else yield JSON.parse(next.value.data);
      }
    } catch (error) {
      if (error instanceof BroodError && error.status < 500 && error.status !== 429) throw error;
    } finally {
      clearTimeout(silence);
      dropped.abort();
    }
    if (signal?.aborted) return;
    await onConnection?.(false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}
