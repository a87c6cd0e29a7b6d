/** What E2B's clients see of envd: who may call, and which route goes where. */
import { asRefusal, Refusal } from "./errors.ts";
import { compose } from "./files/compose.ts";
import { download } from "./files/download.ts";
import { upload } from "./files/upload.ts";
import { type HttpRequest, readJsonObject } from "./http/request.ts";
import type { HttpResponse } from "./http/response.ts";
import type { HttpHandler } from "./http/server.ts";
import type { Identity } from "./identity.ts";
import { metricsSampler } from "./metrics.ts";
import { type Rpc, sendRpcError, serveRpc } from "./rpc/connect.ts";
import { isSameSecret, isSignedWith } from "./signature.ts";

export function apiHandler(identity: Identity, rpcs: Map<string, Rpc>): HttpHandler {
  const sampleMetrics = metricsSampler();

  const serveFiles: HttpHandler = async (request, response) => {
    const query = new URLSearchParams(request.query);
    const caller = identity.caller(query.get("username") ?? undefined);
    if (request.method !== "POST") return await download(request, response, caller.resolve(query.get("path") ?? ""));
    using _bulk = response.socket.readInBulk();
    await response.sendJson(200, await upload(request, query.get("path"), caller));
  };

  const routes = new Map<string, HttpHandler>([
    ["GET /files", serveFiles],
    ["POST /files", serveFiles],
    [
      "POST /files/compose",
      async (request, response) => response.sendJson(200, await compose(await readJsonObject(request.body), identity)),
    ],
    ["GET /envs", (_request, response) => response.sendJson(200, identity.env)],
    ["GET /metrics", (_request, response) => response.sendJson(200, sampleMetrics())],
  ]);

  return (request, response) => {
    const { method, path } = request;
    if (request.headers.has("origin")) allowAnyOrigin(request, response);
    if (method === "OPTIONS" || path === "/health") return response.sendHead(204);
    const rpc = method === "POST" ? rpcs.get(path) : undefined;
    try {
      authorize(request, identity.current.accessToken);
    } catch (error) {
      if (rpc) return sendRpcError(response, asRefusal(error));
      throw error;
    }
    if (rpc) return serveRpc(rpc, request, response);
    const route = routes.get(`${method === "HEAD" ? "GET" : method} ${path}`);
    if (!route) throw new Refusal("not_found", `no such route: ${method} ${path}`);
    return route(request, response);
  };
}

/** Safe because credentials travel in headers and URLs, never in cookies. */
function allowAnyOrigin({ method }: HttpRequest, response: HttpResponse): void {
  response.headers["Access-Control-Allow-Origin"] = "*";
  response.headers["Access-Control-Expose-Headers"] = "*";
  if (method !== "OPTIONS") return;
  response.headers["Access-Control-Allow-Methods"] = "GET, HEAD, POST";
  // The wildcard does not cover Authorization.
  response.headers["Access-Control-Allow-Headers"] = "*, Authorization";
  response.headers["Access-Control-Max-Age"] = 7200;
}

function authorize(request: HttpRequest, accessToken: string | undefined): void {
  if (!accessToken) return;
  const given = request.headers.get("x-access-token");
  if (given || request.path !== "/files") {
    if (!isSameSecret(given ?? "", accessToken)) {
      throw new Refusal("unauthenticated", "missing or invalid access token");
    }
    return;
  }
  const query = new URLSearchParams(request.query);
  if (!query.has("signature")) throw new Refusal("unauthenticated", "missing signature query parameter");
  if (!isSignedWith(accessToken, request.method, query)) throw new Refusal("unauthenticated", "invalid signature");
  const expiration = query.get("signature_expiration");
  if (expiration !== null && !(Number(expiration) * 1000 >= Date.now())) {
    throw new Refusal("unauthenticated", "signature is already expired");
  }
}
