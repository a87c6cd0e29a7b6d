import { runInNewContext } from "node:vm";
import { expect, test, vi } from "vitest";
import { referenceRoutes } from "../../api/http/routes/reference.ts";

const app = referenceRoutes();

test("/docs shows /openapi.json, and loads only files that the server itself has", async () => {
  const spec = await (await app.request("/openapi.json")).json();
  const operationIds = Object.values(spec.paths).flatMap(Object.values).map(({ operationId }) => operationId);
  expect(operationIds).toContain("forkSandbox");

  const answer = await app.request("/docs");
  expect(answer.headers.get("Content-Security-Policy")).toMatch(/^default-src 'self';/);
  const page = await answer.text();
  expect(page).not.toMatch(/undefined|\[object/);
  const links = Array.from(page.matchAll(/(?:href|src)="([^"]*)"/g), ([, link]) => link);
  const files = await Promise.all(links.map((link) => app.request(`/${link}`)));
  expect(files.map(({ status }) => status)).toEqual([200, 200, 200]);
  const [style, library, start] = await Promise.all(files.map((file) => file.text()));
  expect(style).toContain(".swagger-ui");
  expect(library).toContain("SwaggerUIBundle");

  const SwaggerUIBundle = vi.fn();
  runInNewContext(start, { SwaggerUIBundle });
  const [{ url, dom_id, validatorUrl }] = SwaggerUIBundle.mock.calls[0];
  // By default it would send the spec's address to a validator on the internet.
  expect([url, validatorUrl]).toEqual(["openapi.json", null]);
  expect(page).toContain(`id="${dom_id.slice(1)}"`);
});
