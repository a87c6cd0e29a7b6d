/** Debian's docker-registry on loopback, behind a front that counts bytes and that tests can make misbehave. */
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { digestOf } from "../../vmm/sys/bytes.ts";
import type { TestImage } from "./image-fixtures.ts";
import { eventually } from "./server.ts";

/** Answers in the registry's place, or returns `pass()`. */
export type Intercept = (request: Request, pass: () => Promise<Response>) => Response | Promise<Response>;

export async function startRegistry(port = 0) {
  const dir = mkdtempSync(`${tmpdir()}/brood-registry-`);
  const socket = `${dir}/socket`;
  writeFileSync(
    `${dir}/config.yml`,
    JSON.stringify({
      version: "0.1",
      log: { level: "error" },
      storage: { filesystem: { rootdirectory: `${dir}/data` } },
      http: { net: "unix", addr: socket, relativeurls: true },
    }),
  );
  const child = spawn("docker-registry", ["serve", `${dir}/config.yml`], { stdio: "ignore" });
  const client = Deno.createHttpClient({ proxy: { transport: "unix", path: socket } });
  const direct = (path: string, init: RequestInit = {}) => fetch(`http://localhost${path}`, { ...init, client });
  await eventually(async () => (await direct("/v2/")).text());

  async function send(path: string, init: RequestInit) {
    const response = await direct(path, init);
    const text = await response.text();
    if (!response.ok) throw new Error(`${init.method} ${path}: ${response.status} ${text}`);
    return response;
  }

  const front = Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, async (request) => {
    const { pathname, search } = new URL(request.url);
    const { method, headers, body } = request;
    registry.requests.push(`${method} ${pathname}`);
    const pass = () => direct(pathname + search, { method, headers, body });
    const response = await (registry.intercept?.(request, pass) ?? pass());
    if (method === "GET") registry.bytesServed += Number(response.headers.get("content-length"));
    return response;
  });

  const registry = {
    host: `127.0.0.1:${front.addr.port}`,
    url: `http://127.0.0.1:${front.addr.port}`,
    requests: [] as string[],
    bytesServed: 0,
    intercept: undefined as Intercept | undefined,
    /** Asks the registry itself, past the front. */
    direct,

    /** `name` is `repository[:tag]`. Returns the full reference. */
    async push(name: string, { manifest, blobs }: Pick<TestImage, "manifest" | "blobs">) {
      const [repository, tag = "latest"] = name.split(":");
      for (const blob of blobs) {
        const opened = await send(`/v2/${repository}/blobs/uploads/`, { method: "POST" });
        const target = `${opened.headers.get("location")}&digest=${digestOf(blob)}`;
        await send(target, { method: "PUT", body: blob as BodyInit });
      }
      const headers = { "content-type": JSON.parse(manifest.toString()).mediaType };
      await send(`/v2/${repository}/manifests/${tag}`, { method: "PUT", headers, body: manifest });
      return `${registry.host}/${repository}:${tag}`;
    },

    stop() {
      // Not awaited: a test may have left a request hanging.
      front.shutdown();
      child.kill("SIGKILL");
      client.close();
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
  return registry;
}
export type TestRegistry = Awaited<ReturnType<typeof startRegistry>>;

/** Demands a password for the repositories under `private/`. */
export function requirePassword(username: string, password: string): Intercept {
  return (request, pass) =>
    !request.url.includes("/v2/private/")
      || request.headers.get("authorization") === `Basic ${btoa(`${username}:${password}`)}`
      ? pass()
      : new Response(null, { status: 401, headers: { "www-authenticate": "Basic realm=\"test\"" } });
}
