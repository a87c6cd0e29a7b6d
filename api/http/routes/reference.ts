/** The API's description of itself: the spec for programs, and Swagger UI for people, all from our own files. */
import { Hono } from "hono";
import { createRequire } from "node:module";
import spec from "../../../openapi/generated/openapi.json" with { type: "json" };

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Brood API</title>
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="reference"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>`;
const START = `SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null });`;
const POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'";
const [CSS, SCRIPT] = [{ "Content-Type": "text/css" }, { "Content-Type": "text/javascript; charset=utf-8" }];

export function referenceRoutes(): Hono {
  const read = (name: string): Promise<Uint8Array<ArrayBuffer>> =>
    Deno.readFile(createRequire(import.meta.url).resolve(`swagger-ui-dist/${name}`));
  return new Hono()
    .get("/openapi.json", (c) => c.json(spec))
    .get("/docs", (c) => c.html(PAGE, 200, { "Content-Security-Policy": POLICY }))
    .get("/docs/start.js", (c) => c.body(START, 200, SCRIPT))
    .get("/docs/swagger-ui.css", async (c) => c.body(await read("swagger-ui.css"), 200, CSS))
    .get("/docs/swagger-ui-bundle.js", async (c) => c.body(await read("swagger-ui-bundle.js"), 200, SCRIPT));
}
