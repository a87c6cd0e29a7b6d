import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Logger } from "pino";
import type { Schemas } from "../../../openapi/client.ts";
import * as routes from "../../../openapi/generated/routes.ts";
import { VolumeContent, type VolumeEntry } from "../../../vmm/index.ts";
import { sendHttp } from "../../../vmm/sys/http.ts";
import type { NodeLink } from "../../volumes/shared-volumes.ts";
import { checkToken } from "../../volumes/tokens.ts";
import type { Volumes } from "../../volumes/volumes.ts";
import { answerError } from "../errors.ts";
import { newRouter, type Router } from "../router.ts";

const MAX_JSON_BYTES = 4096;

/** Mounted before the key check and the limit on bodies: a volume's token authorises these, and its size limits them. */
export function volumeContentRoutes(volumes: Volumes, log: Logger): Router {
  const router = newRouter();
  const contents = new WeakMap<Context, VolumeContent>();
  const contentOf = (c: Context): VolumeContent => contents.get(c)!;

  // Unlike the rest of E2B's API, these errors have text for a code.
  router.onError(async (error, c) => {
    const answer = answerError(log, c, error);
    return new Response(JSON.stringify({ ...await answer.json(), code: String(answer.status) }), answer);
  });

  router.use("/volumecontent/:volumeID/*", async (c, next) => {
    const row = await volumes.shared.get(c.req.param("volumeID"));
    checkToken(row, c.req.header("Authorization")?.replace(/^Bearer /i, "") ?? "");
    const server = await volumes.shared.serverOf(row, c.req.header());
    if (!("root" in server)) return passOn(c, server);
    contents.set(c, new VolumeContent(server.root));
    await next();
  });
  router.patch("/volumecontent/:volumeID/path", bodyLimit({ maxSize: MAX_JSON_BYTES }));

  router.openapi(routes.getVolumePathRoute, async (c) => {
    return c.json(entryView(await contentOf(c).stat(c.req.valid("query").path)), 200);
  });

  router.openapi(routes.updateVolumePathRoute, async (c) => {
    return c.json(entryView(await contentOf(c).update(c.req.valid("query").path, c.req.valid("json"))), 200);
  });

  router.openapi(routes.deleteVolumePathRoute, async (c) => {
    await contentOf(c).remove(c.req.valid("query").path);
    return c.body(null, 204);
  });

  router.openapi(routes.listVolumeDirectoryRoute, async (c) => {
    const { path, depth } = c.req.valid("query");
    return c.json((await contentOf(c).list(path, depth)).map(entryView), 200);
  });

  router.openapi(routes.makeVolumeDirectoryRoute, async (c) => {
    const { path, ...options } = c.req.valid("query");
    return c.json(entryView(await contentOf(c).makeDirectory(path, options)), 201);
  });

  router.openapi(routes.readVolumeFileRoute, async (c) => {
    const { sizeBytes, content } = await contentOf(c).read(c.req.valid("query").path);
    const headers = { "Content-Type": "application/octet-stream", "Content-Length": String(sizeBytes) };
    return c.body(ReadableStream.from(content), 200, { ...headers, "X-Content-Type-Options": "nosniff" });
  });

  router.openapi(routes.writeVolumeFileRoute, async (c) => {
    const { path, ...options } = c.req.valid("query");
    return c.json(entryView(await contentOf(c).write(path, c.req.raw.body ?? new Blob().stream(), options)), 201);
  });

  return router;
}

/** Streams the request to the node that serves the volume, and its answer back. */
async function passOn({ req }: Context, { url, headers: link }: NodeLink): Promise<Response> {
  const { pathname, search } = new URL(req.url);
  const { method, body, signal } = req.raw;
  const headers = {
    ...link,
    authorization: req.header("Authorization")!,
    ...body && { "transfer-encoding": "chunked" },
  };
  const answer = await sendHttp(new URL(url + pathname + search), {
    method,
    headers,
    signal,
    body: body ? () => body : undefined,
  });
  const returned = ["content-type", "content-length"].flatMap<[string, string]>((name) =>
    answer.header(name) ? [[name, answer.header(name)!]] : []
  );
  const isEmpty = answer.status === 204;
  if (isEmpty) answer.discard();
  return new Response(isEmpty ? null : ReadableStream.from(answer.body), { status: answer.status, headers: returned });
}

function entryView({ path, stats, target }: VolumeEntry): Schemas["VolumeEntry"] {
  const type = stats.isFile()
    ? "file"
    : stats.isDirectory()
    ? "directory"
    : stats.isSymbolicLink()
    ? "symlink"
    : "unknown";
  const { size, uid, gid } = stats;
  const [atime, mtime, ctime] = [stats.atime, stats.mtime, stats.ctime].map((time) => time.toISOString());
  const name = path.split("/").at(-1) || "/";
  return { name, type, path, size, mode: stats.mode & 0o7777, uid, gid, atime, mtime, ctime, target };
}
