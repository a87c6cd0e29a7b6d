import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { listen } from "../../api/proxy/listener.ts";
import { patchTlsSocket } from "../../vmm/sys/tls-workarounds.ts";
import { issueCertificate } from "../support/internet-certificates.ts";
import { DOMAIN, echoRequest, flood, log, responseTo, serve, settled, startRig } from "./rig.ts";

const WAIT = { timeout: 60_000, interval: 200 };
const MIB = 2 ** 20;
const HOST = `3000-one.${DOMAIN}`;
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function newCertificate(names = [DOMAIN, `*.${DOMAIN}`]) {
  const directory = await Deno.makeTempDir();
  onTestFinished(() => Deno.remove(directory, { recursive: true }));
  return { directory, ...await issueCertificate(directory, names) };
}

async function startTlsRig() {
  const tls = await newCertificate();
  const rig = await startRig({ tls, fetch: (request) => new Response(request.url) });
  function open(host, { headers, ...options } = {}) {
    const ca = Deno.readTextFileSync(tls.caFile);
    const to = { host: "127.0.0.1", port: rig.listener.port, servername: host, headers: { host, ...headers } };
    const request = https.request({ ...to, ca, agent: false, ...options }).on("error", () => {});
    onTestFinished(() => void request.destroy());
    return request;
  }
  const get = async (host) => String(await buffer(await responseTo(open(host).end())));
  return { ...rig, tls, open, get, guest: rig.addGuest("one") };
}

test("the API and the sandboxes are served over TLS, and plain HTTP harms nothing", async () => {
  const { get, guest, send } = await startTlsRig();
  await guest.http(3000, echoRequest);
  await expect(send()).rejects.toThrow();
  expect(await get(DOMAIN)).toBe(`https://${DOMAIN}/`);
  expect(JSON.parse(await get(HOST)).headers).toMatchObject({ "host": HOST, "x-forwarded-proto": "https" });
});

test("over TLS, bodies arrive whole and a stalled reader holds back the writer", async () => {
  const { open, guest } = await startTlsRig();
  let download;
  await guest.http(3000, (request, response) => {
    if (request.method === "PUT") request.pipe(response);
    else download = flood(response);
  });
  const bytes = randomBytes(32 * MIB);
  expect(digest(await buffer(await responseTo(open(HOST, { method: "PUT" }).end(bytes))))).toBe(digest(bytes));

  const request = open(HOST, { method: "POST" });
  const upload = flood(request);
  patchTlsSocket((await responseTo(request)).socket);
  expect(await settled(() => upload.bytes + download.bytes)).toBeLessThan(160 * MIB);
  request.destroy();
  await expect.poll(() => download.stream.destroyed, WAIT).toBe(true);
});

test("over TLS, a connection serves on after each kind of answer", async () => {
  const { open, guest } = await startTlsRig();
  await guest.http(3000, async (request, response) => {
    await buffer(request);
    const [, status, length] = request.url.split("/");
    response.writeHead(Number(status), length ? { "content-length": length } : {}).flushHeaders();
    if (length !== "0") response.write("hi");
    setTimeout(() => response.end(), 20);
  });
  const agent = new https.Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  for (const host of [HOST, DOMAIN]) {
    for (const method of ["GET", "HEAD", "PUT"]) {
      for (const path of ["/204", "/304", "/200", "/200/0", "/200/2"]) {
        const request = open(host, { agent, method, path }).end(method === "PUT" ? "body" : undefined);
        await buffer(await responseTo(request));
      }
    }
  }
  expect(Object.values(agent.freeSockets).flat().length).toBeGreaterThan(0);
});

test("over TLS, a connection is upgraded", async () => {
  const { open, guest } = await startTlsRig();
  await guest.tcp(3000, (socket) =>
    socket.once("data", () => {
      socket.write("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: raw\r\n\r\n");
      socket.once("data", (data) => socket.end(data));
    }));
  const [, socket] = await once(open(HOST, { headers: { connection: "upgrade", upgrade: "raw" } }).end(), "upgrade");
  socket.write("echo");
  expect(String(await buffer(socket))).toBe("echo");
});

test("a renewed certificate is taken up without a restart", async () => {
  const { get, tls } = await startTlsRig();
  await issueCertificate(tls.directory, ["renewed.test"]);
  await expect.poll(() => get("renewed.test").catch(String), WAIT).toBe("https://renewed.test/");
});

test("a guest's port in httpsPorts is reached over TLS, whatever its certificate", async () => {
  const { certFile, keyFile } = await newCertificate(["unrelated.test"]);
  const rig = await startRig();
  const { target } = rig.addGuest("one", { httpsPorts: [3000] });
  const pair = { cert: await Deno.readTextFile(certFile), key: await Deno.readTextFile(keyFile) };
  let download;
  const answer = ({ url }, response) => url === "/" ? response.end("secure") : download = flood(response);
  await serve(https.createServer(pair, answer), target.guestAddress, 3000);
  expect((await rig.send({ id: "one", port: 3000 })).text).toBe("secure");

  await responseTo(rig.open({ id: "one", port: 3000, path: "/flood" }).end());
  expect(await settled(() => download.bytes)).toBeLessThan(100 * MIB);
});

test("a peer is reached over TLS only if its certificate is trusted", async () => {
  const [entry, owner] = [await startRig(), await startTlsRig()];
  const url = `https://127.0.0.1:${owner.listener.port}`;
  entry.targets.set("one", { kind: "peer", url, headers: {} });
  expect((await entry.send({ id: "one", port: 3000 })).status).toBe(502);
  expect(owner.located).toEqual([]);
});

test("what is wrong with a certificate is said at start-up", async () => {
  const [one, other] = [await newCertificate(), await newCertificate(["other.test"])];
  const start = (tls) => listen({ hostname: "127.0.0.1", port: 0, log, tls });
  await expect(start({ ...one, certFile: "/nowhere.pem" })).rejects.toThrow(/TLS certificate .* from \/nowhere.pem/);
  await expect(start({ ...one, keyFile: one.certFile })).rejects.toThrow("Cannot read a TLS key");
  await expect(start({ ...one, keyFile: other.keyFile })).rejects.toThrow("does not belong to the certificate");

  const warn = vi.fn();
  await startRig({ tls: one, log: { warn } });
  await startRig({ tls: other, log: { warn } });
  expect(warn.mock.calls).toEqual([[expect.stringContaining(`does not cover *.${DOMAIN}`)]]);

  vi.setSystemTime(Date.now() + 3 * 86_400_000);
  onTestFinished(() => void vi.useRealTimers());
  await expect(start(one)).rejects.toThrow("expired on");
});
