import { expect, test } from "vitest";
import { referenceRoutes } from "../../api/routes/reference.ts";

const app = referenceRoutes();

test("/docs shows every operation of /openapi.json, and each of its links leads somewhere on the page", async () => {
  const spec = await (await app.request("/openapi.json")).json();
  const page = await (await app.request("/docs")).text();
  const ids = new Set(Array.from(page.matchAll(/ id="(\w+)"/g), ([, id]) => id));

  const operationIds = Object.values(spec.paths).flatMap(Object.values).map(({ operationId }) => operationId);
  expect(operationIds).toContain("forkSandbox");
  expect(operationIds.filter((id) => !ids.has(id))).toEqual([]);
  const links = Array.from(page.matchAll(/(?:href|src)="([^"]*)"/g), ([, link]) => link);
  expect(links.filter((link) => !ids.has(link.slice(1)))).toEqual(["openapi.json"]);
  expect(page).toContain("&lt;port&gt;-&lt;sandboxID&gt;");
  expect(page).not.toMatch(/undefined|\[object/);
});
