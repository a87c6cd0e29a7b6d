/** Serves the console's page and scripts. They hold no data: the console is a client of the API like any other. */
import { Hono } from "hono";
import { basename, extname } from "node:path";
import { gzipSync } from "node:zlib";
import { sha256 } from "../../../vmm/sys/bytes.ts";
import { packageFile } from "../../../vmm/sys/package-files.ts";
import { randomSecret } from "../../../vmm/sys/random-id.ts";
import { notFound } from "../../errors.ts";

const TYPES: Record<string, string> = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

interface Bundle {
  /** Gzipped, by name. */
  files: Map<string, Uint8Array<ArrayBuffer>>;
  /** Changes whenever any of them does. */
  version: string;
}

export function consoleRoutes(): Hono {
  let bundling: Promise<Bundle> | undefined;
  const bundled = (): Promise<Bundle> =>
    bundling ??= bundle().catch((error) => {
      bundling = undefined;
      throw error;
    });
  return new Hono()
    .get("/console/assets/:version/:name", async (c) => {
      const { files, version } = await bundled();
      const name = c.req.param("name");
      if (!files.has(name)) throw notFound("The file", name);
      return c.body(files.get(name)!, 200, {
        "Content-Type": `${TYPES[extname(name)]}; charset=utf-8`,
        "Content-Encoding": "gzip",
        "Cache-Control": c.req.param("version") === version ? "max-age=31536000, immutable" : "no-store",
        "X-Content-Type-Options": "nosniff",
      });
    })
    .get("/console/*", async (c) => {
      const nonce = randomSecret();
      return c.html(pageOf(`/console/assets/${(await bundled()).version}`, nonce), 200, {
        "Content-Security-Policy": policyOf(nonce),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
      });
    });
}

/** At the first visit, so that nothing built is kept in the repository and a start pays nothing. */
async function bundle(): Promise<Bundle> {
  const esbuild = await import("esbuild");
  const { outputFiles } = await esbuild.build({
    entryPoints: ["main.tsx", "main.css", "icon.svg"].map((name) => packageFile(`api/console/${name}`)),
    ...{ bundle: true, splitting: true, minify: true, format: "esm", target: "es2022" },
    ...{ jsx: "automatic", jsxImportSource: "preact", loader: { ".svg": "copy" }, assetNames: "[name]" },
    ...{ outdir: "/", write: false, logLevel: "silent" },
  }).finally(() => esbuild.stop());
  return {
    files: new Map(outputFiles.map(({ path, contents }) => [basename(path), gzipSync(contents)])),
    version: sha256(outputFiles.map(({ hash }) => hash).join()).slice(0, 12),
  };
}

/** Scripts go by a nonce and not by 'self', since a signed URL serves a guest's files from this origin too. */
function policyOf(nonce: string): string {
  return [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    "require-trusted-types-for 'script'",
    // xterm.js writes style elements of its own.
    "style-src-elem 'self' 'unsafe-inline'",
    "style-src-attr 'unsafe-inline'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");
}

function pageOf(assets: string, nonce: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Brood</title>
<link rel="icon" href="${assets}/icon.svg">
<link rel="stylesheet" href="${assets}/main.css">
<script type="module" nonce="${nonce}" src="${assets}/main.js"></script>
<body><noscript>The console needs JavaScript.</noscript></body>`;
}
