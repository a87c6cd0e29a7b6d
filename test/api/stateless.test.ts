import { expect, test } from "vitest";
import { createApp } from "../../api/http/app.ts";
import { createLogger } from "../../api/log.ts";
import { readSettings } from "../../cli/read-settings.ts";
import { startServer } from "../../cli/server.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { seedDataDir, TestServer } from "../support/server.ts";

test("fresh fetch handlers over one database and one vmm serve the same sandbox", async () => {
  await using scratch = new TestServer();
  scratch.dataDir = await Deno.makeTempDir({ prefix: "brood-" });
  await seedDataDir(scratch.dataDir);
  const env = {
    ...scratch.settings,
    BROOD_LISTEN: "127.0.0.1:0",
    BROOD_DATA_DIR: scratch.dataDir,
    BROOD_CACHE_DIR: CACHE_DIR,
  };
  const server = await startServer(await readSettings({ env, warn: console.error }), createLogger("error"));
  await using _stop = { [Symbol.asyncDispose]: () => server.stop() };

  async function viaNewApp(method, path, body?) {
    const { fetch } = createApp(server.api);
    const headers = { "X-API-Key": server.rootKey };
    const response = await fetch(
      new Request(`http://brood.invalid${path}`, { method, headers, body: JSON.stringify(body) }),
    );
    return { status: response.status, body: response.status === 204 ? undefined : await response.json() };
  }

  const { body: created } = await viaNewApp("POST", "/v2/sandboxes", { templateID: "base" });
  const path = `/sandboxes/${created.sandboxID}`;
  const pauses = await Promise.all([viaNewApp("POST", `${path}/pause`), viaNewApp("POST", `${path}/pause`)]);
  expect(pauses.map(({ status }) => status).sort()).toEqual([204, 409]);
  expect(await viaNewApp("POST", `/v2${path}/connect`)).toEqual({ status: 201, body: created });
  expect((await viaNewApp("GET", path)).body.state).toBe("running");
  expect((await viaNewApp("DELETE", path)).status).toBe(204);
  expect([...server.api.host.machines]).toEqual([]);
});
