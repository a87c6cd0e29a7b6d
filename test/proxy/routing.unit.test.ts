import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { fileSignature } from "../../envd/signature.ts";
import { CONTROL_PORT, ENVD_PORT, TUNNEL_OPEN, TUNNEL_PORT, TUNNEL_REFUSED } from "../../envd/wire.ts";
import { DOMAIN, echoRequest, startRig } from "./rig.ts";

function signedPath(token, { operation = "read", expiration } = {}) {
  const signature = fileSignature({ path: "a b", operation, username: "", expiration }, token);
  return `/files?${new URLSearchParams({
    path: "a b",
    signature,
    ...expiration && { signature_expiration: expiration },
  })}`;
}

describe("a request finds its sandbox", () => {
  test("by E2B's headers, by its host name, and otherwise goes to the API", async () => {
    const rig = await startRig();
    await rig.addGuest("one").http(3000, (_, response) => response.end("one"));
    await rig.addGuest("two").http(3000, (_, response) => response.end("two"));
    const textOf = async (options) => (await rig.send(options)).text;

    expect(await textOf({ id: "one", port: 3000, path: "/health" })).toBe("one");
    expect(await textOf({ headers: { host: `3000-TWO.${DOMAIN}:8080` } })).toBe("two");
    expect(await textOf({ id: "one", port: 3000, headers: { host: `3000-two.${DOMAIN}` } })).toBe("two");
    expect(await textOf({ path: "/health" })).toBe("api");
    expect(await textOf({ headers: { host: "3000-one.example.test" } })).toBe("api");
  });

  test("by its signature alone", async () => {
    const rig = await startRig();
    for (const id of ["one", "two"]) {
      await rig.addGuest(id, { accessToken: `token-${id}` }).http(ENVD_PORT, (_, response) => response.end(id));
    }
    expect((await rig.send({ path: signedPath("token-two") })).text).toBe("two");
    expect((await rig.send({ path: signedPath("token-one", { operation: "write" }), method: "POST" })).text).toBe(
      "one",
    );
    expect((await rig.send({ path: signedPath("token-one"), method: "POST" })).status).toBe(401);
    expect((await rig.send({ path: signedPath("other") })).status).toBe(401);
  });

  test("through the tunnel, if the server is bound to the guest's loopback", async () => {
    const rig = await startRig();
    await rig.addGuest("one").tcp(TUNNEL_PORT, (socket) =>
      socket.once("data", (port) => {
        if (port.readUInt16BE() !== 3000) return socket.end(Uint8Array.of(TUNNEL_REFUSED));
        socket.write(Uint8Array.of(TUNNEL_OPEN));
        socket.once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\ntunnelled"));
      }));
    expect((await rig.send({ id: "one", port: 3000 })).text).toBe("tunnelled");

    const closed = await rig.send({ id: "one", port: 3001 });
    expect(closed.status).toBe(502);
    expect(JSON.parse(closed.text)).toMatchObject({ code: 502, message: expect.stringContaining("port is not open") });
  });

  test("on a peer, whose link headers no guest sees and no client sets", async () => {
    const [entry, owner] = [await startRig(), await startRig()];
    await owner.addGuest("one", { trafficAccessToken: "secret" }).http(3000, echoRequest);
    const url = `http://127.0.0.1:${owner.listener.port}`;
    entry.targets.set("one", { kind: "peer", url, headers: { "brood-link": "key" } });
    const headers = { "Brood-Link": "forged", "brood-more": "forged", "e2b-traffic-access-token": "secret" };

    const seen = JSON.parse((await entry.send({ id: "one", port: 3000, method: "PUT", body: "hi", headers })).text);
    expect(seen.body).toBe("hi");
    expect(Object.keys(seen.headers).filter((name) => name.startsWith("brood"))).toEqual([]);
    expect(owner.located[0].linkHeaders).toEqual({ "brood-link": "key" });
    expect((await entry.send({ id: "one", port: 3000 })).status).toBe(403);

    await owner.listener.close();
    expect((await entry.send({ id: "one", port: 3000 })).text).toContain("does not answer");
  });
});

test("requests to a peer that the cluster gives up fail at once, and a peer that is back is reached", async () => {
  const [entry, owner] = [await startRig(), await startRig()];
  const server = await owner.addGuest("one").http(3000, ({ url }, response) => url === "/hang" || response.end());
  const peer = { kind: "peer", url: `http://127.0.0.1:${owner.listener.port}`, headers: {} };
  const lease = new AbortController();
  entry.targets.set("one", { ...peer, gone: lease.signal });
  const hanging = entry.send({ id: "one", port: 3000, path: "/hang" });
  await once(server, "request");
  lease.abort();
  expect((await hanging).status).toBe(502);
  expect((await entry.send({ id: "one", port: 3000 })).status).toBe(502);

  entry.targets.set("one", { ...peer, gone: new AbortController().signal });
  expect((await entry.send({ id: "one", port: 3000 })).status).toBe(200);
});

describe("the proxy refuses", () => {
  test("an absent sandbox, in the words that the SDKs look for", async () => {
    const { status, text } = await (await startRig()).send({ id: "nosuch", port: ENVD_PORT, path: "/health" });
    expect([status, JSON.parse(text)]).toEqual([502, {
      code: 502,
      message: "The sandbox was not found",
      sandboxId: "nosuch",
    }]);
  });

  test.each(["0", "65536", "80x", "-1", "1e3", "0x50"])("the port %s", async (port) => {
    expect((await (await startRig()).send({ id: "one", port })).status).toBe(400);
  });

  test.each([CONTROL_PORT, TUNNEL_PORT])("envd's port %i, which is the host's alone", async (port) => {
    const rig = await startRig();
    const server = await rig.addGuest("one").http(port, echoRequest);
    expect((await rig.send({ id: "one", port })).status).toBe(403);
    expect((await rig.send({ headers: { host: `0${port}-one.${DOMAIN}` } })).status).toBe(400);
    expect((await rig.send({ id: "one", port, headers: { connection: "upgrade", upgrade: "x" } })).status).toBe(403);
    expect(server.accepted).toBe(0);
  });

  test("traffic to a private sandbox without its token, except for envd", async () => {
    const rig = await startRig();
    const guest = rig.addGuest("one", { trafficAccessToken: "secret" });
    await guest.http(3000, echoRequest);
    await guest.http(ENVD_PORT, echoRequest);
    const withToken = (token) => rig.send({ id: "one", port: 3000, headers: { "e2b-traffic-access-token": token } });

    expect((await rig.send({ id: "one", port: 3000 })).status).toBe(403);
    expect((await withToken("secre")).status).toBe(403);
    const allowed = await withToken("secret");
    expect(allowed.status).toBe(200);
    expect(allowed.text).not.toContain("secret");
    expect((await rig.send({ id: "one", port: ENVD_PORT })).status).toBe(200);
  });

  test("with 503, and no detail, when the locator fails", async () => {
    const rig = await startRig();
    rig.locator.locate = () => Promise.reject(new Error("postgres://user:password@db"));
    const { status, text } = await rig.send({ id: "one", port: 3000 });
    expect(status).toBe(503);
    expect(text).not.toContain("password");
  });
});

test("only a caller who could use a sleeping sandbox wakes it", async () => {
  const rig = await startRig();
  const tokens = { accessToken: "token", trafficAccessToken: "secret" };
  const guest = rig.addGuest("one", tokens);
  await guest.http(3000, echoRequest);
  await guest.http(ENVD_PORT, echoRequest);
  rig.targets.set("one", { kind: "sleeping", ...tokens, awake: guest.target });
  const envd = { id: "one", port: ENVD_PORT };
  const statusOf = async (options) => (await rig.send(options)).status;

  expect(await statusOf({ id: "one", port: 3000 })).toBe(403);
  expect(await statusOf({ id: "one", port: CONTROL_PORT })).toBe(403);
  expect(await statusOf(envd)).toBe(401);
  expect(await statusOf({ ...envd, path: "/health" })).toBe(502);
  expect(await statusOf({ ...envd, path: signedPath("token"), headers: { "x-access-token": "wrong" } })).toBe(401);
  expect(await statusOf({ ...envd, method: "OPTIONS", headers: { "access-control-request-method": "PUT" } })).toBe(204);
  expect(JSON.parse((await rig.send({ path: signedPath("token", { expiration: "1" }) })).text))
    .toEqual({ code: 401, message: "signature is already expired" });
  expect(rig.located.filter(({ wake }) => wake)).toEqual([]);

  expect(await statusOf({ id: "one", port: 3000, headers: { "e2b-traffic-access-token": "secret" } })).toBe(200);
  expect(await statusOf({ ...envd, headers: { "x-access-token": "token" } })).toBe(200);
  expect(await statusOf({ path: signedPath("token") })).toBe(200);
});

test("what a signed URL serves on the API's origin cannot run there or act on it, whatever envd says", async () => {
  const [entry, owner] = [await startRig(), await startRig()];
  let type;
  await owner.addGuest("one", { accessToken: "token" }).http(ENVD_PORT, (_, response) => {
    const own = { "Set-Cookie": "a=b", "Content-Security-Policy": "script-src *", "Clear-Site-Data": "\"*\"" };
    response.writeHead(200, { ...own, "Content-Type": type, "Access-Control-Allow-Origin": "*" }).end("<script/>");
  });
  const url = `http://127.0.0.1:${owner.listener.port}`;
  entry.targets.set("one", { kind: "peer", url, headers: {}, accessToken: "token" });
  for (type of ["text/html", "image/svg+xml", "application/pdf, text/html"]) {
    for (const rig of [owner, entry]) {
      const { text, headers: { date: _date, vary: _vary, ...headers } } = await rig.send({ path: signedPath("token") });
      expect([text, headers]).toEqual(["<script/>", {
        "content-type": type,
        "access-control-allow-origin": "*",
        "content-security-policy": "sandbox",
        "x-content-type-options": "nosniff",
        "connection": "close",
        "transfer-encoding": "chunked",
      }]);
    }
  }
  const onItsOwnHost = await owner.send({ path: signedPath("token"), headers: { host: `${ENVD_PORT}-one.${DOMAIN}` } });
  expect(onItsOwnHost.headers["content-security-policy"]).toBe("script-src *");
});

test("maskRequestHost replaces the host that the guest's servers see", async () => {
  const rig = await startRig();
  await rig.addGuest("one", { maskRequestHost: "localhost:${PORT}" }).http(3000, echoRequest);
  const host = `3000-one.${DOMAIN}`;
  const { headers } = JSON.parse((await rig.send({ headers: { host } })).text);
  expect(headers).toMatchObject({ "host": "localhost:3000", "x-forwarded-host": host });
});
