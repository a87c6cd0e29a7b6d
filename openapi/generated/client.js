// Generated from openapi/client.ts by `npm run generate`. Do not edit.
import createClient from "openapi-fetch";
export class BroodError extends Error {
  status;
  body;
  constructor(status, body) {
    super(body.message ?? `The server answered ${status}`);
    this.name = "BroodError";
    this.status = status;
    this.body = body;
  }
}
export function createBroodClient({ url, apiKey, fetch }) {
  return createClient({
    baseUrl: url,
    headers: { "X-API-Key": apiKey },
    querySerializer: { array: { style: "form", explode: false } },
    fetch
  });
}
export async function unwrap(call) {
  const { data, error, response } = await call;
  if (response.ok) return data;
  throw new BroodError(response.status, typeof error === "object" && error !== null ? error : {});
}
export async function allPages(page) {
  const items = [];
  let nextToken;
  do {
    const call = page(nextToken);
    items.push(...await unwrap(call));
    nextToken = (await call).response.headers.get("X-Next-Token") ?? void 0;
  } while (nextToken);
  return items;
}
