/** Header rules, on real slots with a namespace in the place of the guest. */
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, test, vi } from "vitest";
import { serveApi } from "../support/api-site.ts";
import { API_SITE, OTHER_SITE } from "../support/internet.ts";
import { openRuleNetwork, rulesFor, startGuest, useInternet, WAIT } from "./rig.ts";

const internet = useInternet();
const secrets = {};
let site;
beforeEach(() => {
  site = serveApi(internet);
  Object.assign(secrets, { key: "hunter2", abc: "random" });
});

const KEY = { "api.test": { Authorization: "Bearer ${e2b.secrets.key}" } };
const start = async (sites = KEY, policy = {}) =>
  startGuest(internet, await openRuleNetwork(internet, secrets), { ...policy, headerRules: rulesFor(sites) });
/** Speaks to the site over one connection. */
const TLS_CLIENT = `openssl s_client -quiet -no_ign_eof -connect ${API_SITE}:443 -servername api.test 2>/dev/null`;
const exchange = (guest, text) => guest.sh(`(printf '${text}'; sleep 1) | ${TLS_CLIENT}; true`);
const eventsOf = (guest, kind) => guest.slot.takeEgress().map(({ event }) => event).filter((e) => e.kind === kind);

test("sets a header in place of the guest's, and decrypts no other site", async () => {
  const guest = await start();
  expect(await guest.curl("-H 'authorization: a' -H 'AUTHORIZATION: b' -H 'X-Own: c' https://API.test/")).toBe("ok");
  expect(site.last().rawHeaders.filter((text) => /authorization/i.test(text))).toHaveLength(1);
  expect(site.last().headers).toMatchObject({ "authorization": "Bearer hunter2", "x-own": "c" });

  const issuerOf = (name) => guest.curl(`-o /dev/null -w '%{certs}' https://${name}/`);
  expect(await issuerOf("api.test")).toContain("Brood egress");
  for (const name of ["site.test", "www.api.test"]) expect(await issuerOf(name)).toContain("Brood test CA");
  expect(site.last().headers.authorization).toBeUndefined();
});

test("the exact name wins, then the longest suffix, and rules are not merged", async () => {
  const guest = await start({ "*.test": { a: "short" }, "*.api.test": { b: "long" }, "x.api.test": { c: "exact" } });
  await guest.curl("https://api.test/ https://y.api.test/ https://x.api.test/");
  expect(site.requests.map(({ headers: { a, b, c } }) => [a, b, c].join())).toEqual(["short,,", ",long,", ",,exact"]);
});

test("a value goes to no other host on the same connection", async () => {
  const guest = await start();
  const first = "GET /first HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n";
  for (const [request, status] of [
    ["GET / HTTP/1.1\\r\\nHost: www.api.test", 421],
    ["GET / HTTP/1.1\\r\\nHost: api.test\\r\\nHost: www.api.test", 421],
    ["GET / HTTP/1.1\\r\\nHost: api.test:8443", 421],
    ["GET / HTTP/1.0", 421],
    ["GET https://www.api.test/ HTTP/1.1\\r\\nHost: api.test", 400],
    ["TRACE / HTTP/1.1\\r\\nHost: api.test", 405],
  ]) {
    expect(await exchange(guest, `${first}${request}\\r\\n\\r\\n`)).toMatch(RegExp(`200 OK.*HTTP/1.1 ${status}`, "s"));
  }
  expect(new Set(site.requests.map(({ path }) => path))).toEqual(new Set(["/first"]));
});

test("a value follows no redirect, takes no plain HTTP, and goes to no address that the guest picks", async () => {
  const guest = await start();
  expect(await guest.curl("-L 'https://api.test/redirect?to=https://www.api.test/moved'")).toBe("ok");
  expect(site.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer hunter2", undefined]);
  guest.slot.takeEgress();
  await guest.curl("http://api.test/ http://api.test:443/ https://api.test:8443/");
  expect(eventsOf(guest, "header")).toEqual([]);
  expect(await guest.curl(`--resolve api.test:443:${OTHER_SITE} https://api.test/picked`)).toBe("ok");
  expect(site.last().path).toBe("/picked");
});

test("a site that cannot prove its name gets nothing", async () => {
  const guest = await start({ "unproven.test": KEY["api.test"] });
  expect(await guest.curl("-w '%{http_code}' https://unproven.test/")).toMatch(/^Brood: Cannot reach .*502$/s);
  expect(site.requests).toEqual([]);
});

test("a rule opens nothing that the policy denies", async () => {
  const guest = await start({ "*.test": { a: "b" } }, { internet: false, allowOut: [OTHER_SITE] });
  for (const address of [API_SITE, OTHER_SITE]) {
    expect(await guest.curl(`--resolve api.test:443:${address} https://api.test/`)).toBe("blocked");
  }
  await guest.setPolicy({ headerRules: rulesFor({ "*.test": { a: "b" } }) });
  expect(await guest.curl(`--resolve private.site.test:443:${API_SITE} https://private.site.test/`)).toBe("blocked");
  expect(site.requests).toEqual([]);

  await guest.setPolicy({ internet: false, allowOut: ["api.test"], headerRules: rulesFor(KEY) });
  expect(await guest.curl("https://api.test/")).toBe("ok");
  expect(site.last().headers.authorization).toBe("Bearer hunter2");
});

test.each([["a\r\nX-Split: yes", "The value has a line break"], [undefined, "No such secret or token was found"]])(
  "with the secret %j the header is left out, and the record says why",
  async (value, detail) => {
    secrets.key = value;
    const guest = await start();
    expect(await guest.curl("-H 'Authorization: own' https://api.test/")).toBe("ok");
    expect(Object.keys(site.last().headers)).toEqual(["host", "user-agent", "accept", "connection"]);
    expect(eventsOf(guest, "header")).toMatchObject([{ allowed: false, secret: "key", detail }]);
  },
);

test("a random placeholder is filled only where the guest sends it", async () => {
  const guest = await start({ "api.test": { "X-Key": "k=${e2b.secrets.v2.abc}" } });
  for (const sent of ["k=${e2b.secrets.v2.abc}", "k=${e2b.secrets.key}", ""]) {
    await guest.curl(`-H 'X-Key: ${sent}' https://api.test/`);
  }
  expect(site.requests.map(({ headers }) => headers["x-key"])).toEqual(["k=random", undefined, undefined]);
});

test("a kept connection follows a change of rules, and ends if the policy forbids it", async () => {
  const guest = await start();
  const client = guest.converse(
    `while read -r path; do printf 'GET %s HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n' $path; done \
    | ${TLS_CLIENT} | { grep --line-buffered -o '200 OK'; echo ended; }`,
  );
  await client.say("/1");
  await guest.setPolicy({ headerRules: rulesFor({ "api.test": { Authorization: "new" } }) });
  await client.say("/2");
  await guest.setPolicy({});
  await client.say("/3");
  expect(site.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer hunter2", "new", undefined]);
  await guest.setPolicy({ denyOut: [API_SITE] });
  expect(await client.say("/4")).toBe("ended");
});

test("events pass as they come, and so do both ways of a WebSocket", async () => {
  const guest = await start();
  const events = guest.converse(`curl -sNk -m 60 https://api.test/events`);
  expect(await events.say("")).toBe("data: first");
  site.sendEvent("second");
  expect(await events.say("")).toBe("data: second");

  const upgrade = (path) =>
    `GET ${path} HTTP/1.1\\r\\nHost: api.test\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n`;
  const socket = guest.converse(`(printf '${upgrade("/chat")}'; cat) | ${TLS_CLIENT} | grep --line-buffered echo`);
  for (const line of ["echo 1", "echo 2"]) expect(await socket.say(line)).toBe(line);
  expect(site.last()).toMatchObject({ path: "/chat", headers: { authorization: "Bearer hunter2" } });
  expect(await exchange(guest, upgrade("/refused"))).toMatch(/^HTTP\/1.1 403 No\r\n.*\r\n\r\nno$/s);
});

test("large bodies stream, and a slow reader holds its sender back", async () => {
  const guest = await start();
  const trusting = `curl -sS --cacert ${internet.directory}/trusted.pem`;
  expect(await guest.sh(`head -c 1000000000 /dev/zero | ${trusting} -T - https://api.test/up`)).toBe("ok");
  expect(site.last().bodyBytes).toBe(1e9);

  const reader = guest.converse(`exec 3<&0; ${trusting} 'https://api.test/?mib=200' | { read -r _ <&3; wc -c; }`);
  await vi.waitFor(() => expect(site.last().sentMiB).toBeGreaterThan(0), WAIT);
  await sleep(2000);
  expect(site.last().sentMiB).toBeLessThan(100);
  expect(await reader.say("go")).toBe(String(200 * 2 ** 20 + 2));
});

test("an answer that ends its connection arrives whole, however slowly it is read", async () => {
  const guest = await start();
  const options = "--limit-rate 40M -H 'Connection: close' -o /dev/null -w '%{size_download}'";
  for (const mib of [1, 7, 20, 21]) {
    expect(await guest.curl(`${options} 'https://api.test/?mib=${mib}'`)).toBe(String(mib * 2 ** 20 + 2));
  }
});

test("a client that offers HTTP/2 works, and one that speaks nothing else gets it, with trailers", async () => {
  const guest = await start();
  expect(await guest.curl("--http2 https://api.test/")).toBe("ok");
  site.useHttp2();
  const script = `const session = require("http2").connect("https://api.test");
    const ask = (headers) => new Promise((done) => {
      const [seen, call] = [[], session.request({ ":method": "POST", ...headers })];
      call.on("response", (head) => seen.push(head[":status"])).on("trailers", (tail) => seen.push(tail["grpc-status"]));
      call.on("close", () => done(seen)).resume().end("body");
    });
    Promise.all([ask({}), ask({ ":authority": "www.api.test" })]).then((all) => console.log(all.join(" ")) || session.close());`;
  expect(await guest.sh(`NODE_EXTRA_CA_CERTS=${internet.directory}/trusted.pem timeout 10 node -e '${script}'`))
    .toBe("200,7 421\n");
  expect(site.last()).toMatchObject({ headers: { authorization: "Bearer hunter2" }, bodyBytes: 4 });
});
