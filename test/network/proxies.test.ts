/** A sandbox's SOCKS proxy and DNS servers, and the operator's proxy. */
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { OPEN_EGRESS } from "../../vmm/network/network.ts";
import { GuardedHttp } from "../../vmm/remote/registry/guarded-http.ts";
import { serveApi, serveHttpProxy, serveSocks } from "../support/api-site.ts";
import { serveDns } from "../support/internet-dns.ts";
import { ECHO_PORT, OTHER_SITE, PRIVATE_SITE, SITE } from "../support/internet.ts";
import { echoSession, openRuleNetwork, rulesFor, startGuest, useInternet } from "./rig.ts";

const internet = useInternet();
const start = async (policy, options?) => startGuest(internet, await openRuleNetwork(internet, {}, options), policy);
const headerRules = rulesFor({ "api.test": { key: "value" } });
const proxy = { address: "proxy.test:1080", username: "me", password: "pw" };

describe("a sandbox's SOCKS proxy", () => {
  test("takes all the TCP that is allowed, by name if a domain allows it, and no UDP", async () => {
    using socks = serveSocks(internet, 1080);
    const guest = await start({ proxy, internet: false, allowOut: ["site.test", OTHER_SITE] });
    expect(await guest.curl("https://site.test/")).toContain(`${SITE} greets`);
    expect(await guest.converse(echoSession(OTHER_SITE)).say("hello")).toBe("hello");
    expect(await guest.curl(`${SITE}`)).toBe("blocked");
    await guest.sh(`echo datagram >/dev/udp/${OTHER_SITE}/${ECHO_PORT}`);
    await vi.waitFor(() => expect(internet.datagrams).toContain("datagram"));
    expect(socks.asked).toEqual(["me:pw site.test:443", `me:pw ${OTHER_SITE}:${ECHO_PORT}`]);
  });

  test("ends the connections that went without it, and lets nothing by when it is down", async () => {
    const guest = await start({});
    const session = guest.converse(echoSession(SITE));
    expect(await session.say("before")).toBe("before");
    await guest.setPolicy({ proxy });
    expect(await session.say("after")).toBe("");
    expect(await guest.curl(SITE)).toBe("blocked");
  });

  test("is reached over TLS with its own CA, and carries requests that have header rules", async () => {
    using socks = serveSocks(internet, 1080, { isTls: true });
    const site = serveApi(internet);
    const tls = { enabled: true, caCert: await Deno.readTextFile(internet.certificate.caFile) };
    const guest = await start({ proxy: { ...proxy, tls }, headerRules });
    expect(await guest.curl("https://api.test/")).toBe("ok");
    expect(await guest.curl("-o /dev/null -w '%{size_download}' 'https://api.test/?mib=20'")).toBe("20971522");
    expect(site.last().headers.key).toBe("value");
    expect(await guest.curl("https://site.test/")).toContain("greets");
    await guest.setPolicy({ proxy: { ...proxy, tls: { ...tls, serverName: "wrong.example" } } });
    expect(await guest.curl(SITE)).toBe("blocked");
    expect(socks.asked).toHaveLength(3);
  });
});

test("a proxy or DNS server that a user names obeys the deny list", async () => {
  using socks = serveSocks(internet, 1080);
  const network = await openRuleNetwork(internet, {});
  const hidden = { ...proxy, address: "private.site.test:1080" };
  for (const [policy, message] of [
    [{ proxy: hidden }, "private.site.test is closed"],
    [{ proxy: { address: "absent.test:1" } }, "absent.test does not resolve"],
    [{ dnsServers: [PRIVATE_SITE] }, `${PRIVATE_SITE} is closed`],
  ]) await expect(network.checkServers({ ...OPEN_EGRESS, ...policy })).rejects.toThrow(message);
  // As if the name had led elsewhere when it was checked.
  expect(await (await startGuest(internet, network, { proxy: hidden })).curl(SITE)).toBe("blocked");
  expect(socks.asked).toEqual([]);
});

test("a sandbox's DNS servers answer for it, and are open to it beside its domains", async () => {
  using dns = internet.namespace.enter(() => serveDns(OTHER_SITE, { "own.test": SITE }, { tcp: false }));
  const guest = await start({ internet: false, allowOut: ["own.test"], dnsServers: [OTHER_SITE] });
  expect(await guest.curl("own.test")).toContain(`${SITE} greets`);
  expect(await guest.curl(OTHER_SITE)).toContain(`${OTHER_SITE} greets`);
  expect(new Set(dns.asked)).toEqual(new Set(["own.test"]));
});

describe("the operator's proxy", () => {
  const url = `http://op:p%40ss@${OTHER_SITE}:3128`;

  test("takes guests' web traffic by name, also names that the host cannot look up", async () => {
    using upstream = serveHttpProxy(internet, 3128);
    const site = serveApi(internet);
    const guest = await start({ headerRules }, { guestProxy: { url, except: ["other.test"] } });
    for (const url of ["https://site.test/", "http://unknown.example/", "http://other.test/", `${SITE}:8080`]) {
      expect(await guest.curl(url)).toContain("greets");
    }
    expect(await guest.curl("https://api.test/")).toBe("ok");
    expect(site.last().headers.key).toBe("value");
    expect(upstream.asked).toEqual(
      ["site.test:443", "unknown.example:80", "api.test:443"].map((to) => `op:p@ss ${to}`),
    );
  });

  test("opens nothing that the policy or the deny list closes", async () => {
    using upstream = serveHttpProxy(internet, 3128);
    const guest = await start({ denyOut: [OTHER_SITE] }, { guestProxy: { url, except: [] } });
    for (const host of ["private.site.test", "other.test"]) {
      expect(await guest.curl(`-H 'Host: ${host}' ${SITE}`)).toBe("blocked");
    }
    await guest.setPolicy({ internet: false, allowOut: ["allowed.example"] });
    expect(await guest.curl("-H 'Host: unknown.example' allowed.example")).toBe("blocked");
    expect(await guest.curl("allowed.example")).toContain("greets");
    expect(upstream.asked).toEqual(["op:p@ss allowed.example:80"]);
  });

  test("takes pulls by HTTPS_PROXY, but for what NO_PROXY names", async () => {
    using upstream = serveHttpProxy(internet, 3128);
    await openRuleNetwork(internet, {});
    serveApi(internet);
    vi.stubEnv("HTTPS_PROXY", url).stubEnv("NO_PROXY", SITE);
    const http = new GuardedHttp("none");
    onTestFinished(() => {
      vi.unstubAllEnvs();
      http.close();
    });
    for (let round = 0; round < 2; round++) {
      expect(await (await http.send(new URL("https://api.test/"), {})).text(100)).toBe("ok");
    }
    // The stand-in's certificate has no address in it.
    await expect(http.send(new URL(`https://${SITE}/`), {})).rejects.toThrow(/certificate|altnames/i);
    expect(upstream.asked).toEqual(["op:p@ss api.test:443"]);
  });
});
