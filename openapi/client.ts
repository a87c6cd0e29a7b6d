/** The typed client of Brood's control plane. The npm package exports this module. */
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

export function createBroodClient({ url, apiKey, fetch }: BroodClientOptions): BroodClient {
  return createClient<paths>({
    baseUrl: url,
    headers: { "X-API-Key": apiKey },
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
