/** AgentENV's defaults, and its hooks. How the proxy treats its requests is in test/proxy. */
import { Sandbox } from "e2b";
import { existsSync } from "node:fs";
import { afterAll, beforeEach, expect, test } from "vitest";
import { footprintOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { busyboxEntries, imageOf, layerOf, writeLayout } from "../support/image-fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

let calls, answers;
beforeEach(() => void ([calls, answers] = [[], {}]));
const extension = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  const [hook, body] = [request.url.split("/sandbox-hook/")[1], await request.json()];
  calls.push({ hook, ...body, hasNamespace: existsSync(body.networkNamespacePath ?? "") });
  return await answers[hook]?.(body, request.signal) ?? Response.json({});
});
const dir = Deno.makeTempDirSync({ prefix: "brood-image-" });
afterAll(() => Promise.all([extension.shutdown(), Deno.remove(dir, { recursive: true })]));

const server = useServer(
  {
    BROOD_API_DEFAULTS: "agentenv",
    BROOD_EXTENSION_URL: `http://127.0.0.1:${extension.addr.port}`,
    BROOD_EXTENSION_TIMEOUT: "2s",
    BROOD_BOOT_ARG_PREFIXES: "app.",
  },
  { killAfterEach: true },
);
const create = (fields) => server.expect(201, "POST", "/sandboxes", { templateID: "base", timeout: 1234, ...fields });
const callsFor = (id) => calls.filter(({ sandboxId }) => sandboxId === id);

test("where the two APIs conflict, AgentENV's behaviour applies", async () => {
  const { sandboxID, envdAccessToken } = await create({ unknown: 1, metadata: null });
  const path = `/sandboxes/${sandboxID}`;
  expect([envdAccessToken, (await server.expect(200, "GET", path)).lifecycle.onTimeout]).toEqual([undefined, "pause"]);
  expect(await server.expect(201, "POST", `${path}/resume`)).toMatchObject({ sandboxID });
  const [{ sandbox: child }] = await server.expect(201, "POST", `${path}/fork`);
  const { startedAt, endAt } = await server.expect(200, "GET", `/sandboxes/${child.sandboxID}`);
  expect(Math.round((Date.parse(endAt) - Date.parse(startedAt)) / 1000)).toBe(1234);
  expect(await server.expect(201, "POST", `${path}/snapshots`, { name: "kept" })).toMatchObject({ names: ["kept"] });
  expect(await server.expect(200, "GET", "/snapshots/kept")).toMatchObject({ snapshotID: "kept", memoryMB: 512 });
  await server.expect(400, "POST", "/sandboxes", { templateID: "absent" });
  await server.expect(200, "GET", "/metrics", undefined, { "X-API-Key": "" });
  await server.expect(204, "POST", `${path}/pause`);
  expect(await server.expect(200, "GET", "/nodes")).toMatchObject([
    { createSuccesses: 2, sandboxCount: 1, sandboxPausedCount: 1, metrics: { pausedAllocatedMemoryBytes: 2 ** 29 } },
  ]);
});

test("the extension hears of each start and stop, and its parameters follow the sandbox", async () => {
  const { sandboxID: id } = await create({ customExtensionParams: { tier: 1 } });
  const path = `/sandboxes/${id}/custom-extension-params`;
  answers["patch-params"] = ({ patch }) => Response.json({ customExtensionParams: { tier: patch.by + 1 } });
  expect(await server.expect(200, "PATCH", path, { by: 2 })).toEqual({ tier: 3 });
  answers["patch-params"] = () => new Response("no", { status: 500 });
  await server.expect(400, "PATCH", path, { by: 9 });
  const { snapshotID } = await server.expect(201, "POST", `/sandboxes/${id}/snapshots`);
  await server.expect(204, "POST", `/sandboxes/${id}/pause`);
  await server.expect(409, "PATCH", path, {});
  await eventually(() => expect(callsFor(id).at(-1).hook).toBe("stop"));
  await server.expect(201, "POST", `/sandboxes/${id}/resume`);

  const [first, stop, second] = callsFor(id).filter(({ hook }) => hook !== "patch-params");
  expect(first).toMatchObject({ hook: "start-resume", customExtensionParams: { tier: 1 }, hasNamespace: true });
  expect(stop.sandboxInstanceId).toBe(first.sandboxInstanceId);
  expect(second).toMatchObject({ hook: "start-resume", customExtensionParams: { tier: 3 } });
  expect(second.sandboxInstanceId).not.toBe(first.sandboxInstanceId);
  const { sandboxID: heir } = await create({ templateID: snapshotID });
  expect(await server.expect(200, "GET", `/sandboxes/${heir}/custom-extension-params`)).toEqual({ tier: 3 });
});

test("a cold start boots, with the kernel arguments that are allowed and the extension's", async () => {
  answers["start-fresh"] = () => Response.json({ extraBootArgs: "from.hook=1" });
  const image = `oci:${writeLayout(dir, imageOf([layerOf(busyboxEntries())]))}`;
  const body = { image, memoryMB: 256, timeout: 600, secure: true, extraBootArgs: "app.a=1 init=/bin/sh app.$x" };
  const { sandboxID } = await server.expect(201, "POST", "/sandboxes-cold", body);
  const words = (await sh(await Sandbox.connect(sandboxID, PATIENT), "cat /proc/cmdline")).split(" ");
  expect(words.filter((word) => /^(app|from|init=)/.test(word))).toEqual(["app.a=1", "from.hook=1"]);
});

test("a hook that does not answer fails that one create, and leaves nothing behind", async () => {
  const before = await footprintOf(server);
  answers["start-resume"] = (_body, signal) =>
    new Promise((resolve) => signal.addEventListener("abort", () => resolve()));
  const { message } = await server.expect(500, "POST", "/sandboxes", { templateID: "base" });
  expect(message).toBe("The extension's start-resume hook did not answer within 2 s");
  await eventually(async () => expect(await footprintOf(server)).toEqual({ ...before, links: [] }));
  expect(calls.map(({ hook }) => hook).slice(-2)).toEqual(["start-resume", "stop"]);
});
