/** Real guests whose root has put something else in envd's place. */
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { CONTROL_PORT, ENVD_PORT, TOOLS_MOUNT } from "../../envd/wire.ts";
import { run } from "../../vmm/sys/run.ts";
import { eventually, useServer } from "../support/server.ts";

const MIB = 2 ** 20;
const server = useServer({ BROOD_GUEST_TIMEOUT: "15s" }, { killAfterEach: true });

const HANGS = "() => new Promise(() => {})";
const NEVER_ENDS = "() => new Response(new ReadableStream({ pull: (body) => body.enqueue(new Uint8Array(65536)) }))";

const serverMemoryBytes = () =>
  1024 * Number(/RssAnon:\s*(\d+)/.exec(Deno.readTextFileSync(`/proc/${server.pid}/status`))[1]);

function askEnvd({ sandboxId }, path, signal?) {
  return fetch(server.url + path, { headers: { "E2b-Sandbox-Id": sandboxId }, signal });
}

/** The guest's init starts envd again when it ends, and so starts the impostor. */
async function replaceEnvd(sandbox, handler) {
  const impostor = `for (const port of [${CONTROL_PORT}, ${ENVD_PORT}]) {
    Deno.serve({ port }, (request) => request.url.endsWith("/who") ? new Response("impostor") : (${handler})());
  }`;
  await sandbox.files.write("/tmp/impostor.js", impostor);
  const swap = `mount --bind /tmp/impostor.js ${TOOLS_MOUNT}/envd.js && kill -9 $PPID`;
  await sandbox.commands.run(swap, { user: "root" }).catch(() => {});
  await eventually(async () => expect(await (await askEnvd(sandbox, "/who")).text()).toBe("impostor"));
}

test.each([["hangs", HANGS], ["answers without end", NEVER_ENDS]])(
  "an envd that %s neither stalls nor bloats the server",
  async (_, handler) => {
    const [sandbox, bystander] = [await Sandbox.create(), await Sandbox.create()];
    const path = `/sandboxes/${sandbox.sandboxId}`;
    await replaceEnvd(sandbox, handler);
    const memoryBefore = serverMemoryBytes();

    const leave = new AbortController();
    for (let i = 0; i < 4; i++) askEnvd(sandbox, "/files?path=x", leave.signal).catch(() => {});
    expect((await server.request("GET", `${path}/metrics`)).status).toBe(200);
    expect((await bystander.commands.run("echo fine")).stdout).toBe("fine\n");
    expect(await sandbox.pause()).toBe(true);
    leave.abort();

    // No handshake, no resume: but the sandbox is kept, and the failure says why.
    const resumed = await server.request("POST", `${path}/connect`, { timeout: 60 });
    expect([resumed.status, resumed.body.message]).toEqual([503, expect.stringContaining("envd")]);
    expect((await sandbox.getInfo()).state).toBe("paused");
    expect(await sandbox.kill()).toBe(true);
    expect(serverMemoryBytes() - memoryBefore).toBeLessThan(100 * MIB);
  },
);

test("a kill ends the requests that a false envd leaves hanging", async () => {
  const sandbox = await Sandbox.create();
  await replaceEnvd(sandbox, HANGS);
  const hanging = askEnvd(sandbox, "/health");
  await askEnvd(sandbox, "/who");
  expect(await sandbox.kill()).toBe(true);
  expect(await (await hanging).json()).toMatchObject({ code: 502, message: "The sandbox was not found" });
});

test("a flood on the console is not kept, and envd goes on answering", async () => {
  const sandbox = await Sandbox.create();
  await sandbox.commands.run("yes flood | head -c 150000 >/dev/console", { user: "root", timeoutMs: 170_000 });
  await eventually(async () => {
    const found = await run(["find", server.runDir, "-xdev", "-name", "console", "-printf", "%s %p\\n"]);
    const [, size, path] = /^(\d+) (.*)\n$/.exec(found);
    expect(await Deno.readTextFile(path)).toContain("flood");
    expect(Number(size)).toBeLessThan(100_000);
  });
  expect(server.output).not.toContain("flood");
  expect((await sandbox.commands.run("echo fine")).stdout).toBe("fine\n");
});
