/** The built-in `desktop` template. `BROOD_TEST_SCREENSHOT` names a PNG file in which to keep what was seen. */
import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { runPython } from "../support/e2b-python.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer();

test("E2B's desktop SDK clicks, types, takes screenshots and streams", async () => {
  const { sandboxId, ...seen } = JSON.parse(
    await runPython(server, packageFile("test/soak/desktop.py"), "desktop-sdk"),
  );
  expect(seen).toEqual({ size: [1024, 768], pointer: [300, 300], typed: "Typed into Brood", hasChanged: true });

  const headers = { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": "6080" };
  expect(await (await fetch(`${server.url}/vnc.html`, { headers })).text()).toContain("noVNC");

  // What that page does in a browser, up to the VNC server's greeting.
  const { port } = new URL(server.url);
  const socket = connect(Number(port), "127.0.0.1");
  let received = "";
  await once(socket.on("data", (bytes) => received += bytes.toString("latin1")), "connect");
  const head = [
    "GET /websockify HTTP/1.1",
    `Host: 6080-${sandboxId}.brood.localhost:${port}`,
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    `Sec-WebSocket-Key: ${btoa("sixteen letters.")}`,
  ];
  socket.write(`${head.join("\r\n")}\r\n\r\n`);
  await eventually(() => expect(received).toMatch(/^HTTP\/1.1 101 .*RFB 003\.008/s));
  socket.destroy();
}, 900_000);
