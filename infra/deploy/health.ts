import { get as getHttp } from "node:http";
import { get as getHttps } from "node:https";

const TIMEOUT_MS = 10_000;

/** Asks the server that listens at this address of this machine, with or without TLS. */
export async function isHealthy({ hostname, port }: { hostname: string; port: number }): Promise<boolean> {
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[hostname] ?? hostname;
  // The certificate is for the public name, and nothing secret is sent.
  const options = { host, port, path: "/health", agent: false, rejectUnauthorized: false };
  const statusBy = (get: typeof getHttps) =>
    new Promise<number | undefined>((resolve) => {
      get({ ...options, signal: AbortSignal.timeout(TIMEOUT_MS) }, (response) => resolve(response.resume().statusCode))
        .on("error", () => resolve(undefined));
    });
  return (await statusBy(getHttp) ?? await statusBy(getHttps)) === 204;
}
