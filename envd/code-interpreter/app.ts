import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import * as z from "zod/mini";
import { type Contexts, DEFAULT_CWD } from "./contexts.ts";
import { type Language, languageNamed, LANGUAGES } from "./languages.ts";
import { outputStream } from "./output-stream.ts";
import type { Environment } from "./protocol.ts";

const MAX_REQUEST_BYTES = 64 * 2 ** 20;

const optionalText = z.nullish(z.string());
const ExecuteRequest = z.object({
  code: z.string(),
  context_id: optionalText,
  language: optionalText,
  env_vars: z.nullish(z.record(z.string().check(z.regex(/^[^=\0]+$/)), z.string().check(z.regex(/^[^\0]*$/)))),
});
const ContextRequest = z.object({ language: optionalText, cwd: optionalText });

/** The sandbox's variables, or undefined if the token is not the sandbox's. */
export type ReadSandboxEnv = (accessToken: string | undefined) => Promise<Environment | undefined>;

export function createApp(contexts: Contexts, readSandboxEnv: ReadSandboxEnv): Hono {
  const app = new Hono();
  app.use(bodyLimit({ maxSize: MAX_REQUEST_BYTES }));
  app.get("/health", (c) => c.json("OK"));

  app.post("/execute", async (c) => {
    const sandboxEnv = await readSandboxEnv(c.req.header("X-Access-Token"));
    if (!sandboxEnv) throw new HTTPException(401, { message: "X-Access-Token is missing or wrong" });
    const { code, context_id, language, env_vars } = await parseBody(c.req.raw, ExecuteRequest);
    if (context_id && language) throw badRequest("Give context_id or language, not both");
    const context = context_id ? contexts.get(context_id) : contexts.defaultFor(parseLanguage(language));
    const env = { ...sandboxEnv, ...env_vars };
    const lines = outputStream((emit, signal) => context.execute({ code, env, emit, signal }));
    return c.body(lines, 200, { "Content-Type": "application/x-ndjson" });
  });

  // The SDKs send no token on these.
  app.get("/contexts", () => Response.json(contexts.list()));
  app.post("/contexts", async (c) => {
    const request = await parseBody(c.req.raw, ContextRequest);
    const cwd = request.cwd || DEFAULT_CWD;
    const info = await Deno.stat(cwd).catch(() => undefined);
    if (!info?.isDirectory) throw badRequest(`The cwd ${JSON.stringify(cwd)} is not a directory`);
    return Response.json(contexts.create(parseLanguage(request.language), cwd));
  });
  app.post("/contexts/:id/restart", (c) => {
    contexts.get(c.req.param("id")).reset();
    return c.json(null);
  });
  app.delete("/contexts/:id", (c) => {
    contexts.remove(c.req.param("id"));
    return c.json(null);
  });
  return app;
}

async function parseBody<Schema extends z.ZodMiniType>(request: Request, schema: Schema): Promise<z.infer<Schema>> {
  const body = await request.json().catch(() => Promise.reject(badRequest("The body is not JSON")));
  const { data, error } = schema.safeParse(body);
  if (error) throw badRequest(`Missing or invalid in the body: ${error.issues.map(({ path }) => path.join("."))}`);
  return data;
}

function parseLanguage(name: string | null | undefined): Language {
  const language = languageNamed(name || "python");
  if (!language) throw badRequest(`This template has no ${JSON.stringify(name)}. It runs ${LANGUAGES.join(", ")}.`);
  return language;
}

function badRequest(message: string): HTTPException {
  return new HTTPException(400, { message });
}
