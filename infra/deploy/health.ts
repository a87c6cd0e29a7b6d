import { sendHttp } from "../../vmm/sys/http.ts";

/** Asks the server that listens at this address of this machine, with or without TLS. */
export async function isHealthy({ hostname, port }: { hostname: string; port: number }): Promise<boolean> {
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[hostname] ?? hostname;
  const authority = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  // The certificate is for the public name, and nothing secret is sent.
  const ask = (scheme: string) =>
    sendHttp(new URL(`${scheme}://${authority}/health`), { timeoutMs: 10_000, rejectUnauthorized: false });
  const response = await ask("http").catch(() => ask("https")).catch(() => undefined);
  response?.discard();
  return response?.status === 204;
}
