import { describe, expect, test } from "vitest";
import { GUEST_LINK } from "../../envd/wire.ts";
import { EGRESS_GATE_PORT } from "../../vmm/network/network.ts";
import { DNS_SERVER, ECHO_PORT, HOST, OTHER_SITE, PRIVATE_SITE, SITE } from "../support/internet.ts";
import { echoSession, openTestNetwork, serveText, startGuest, useInternet, WAIT } from "./rig.ts";

const internet = useInternet();
const ALL = "0.0.0.0/0";
const from = (site) => `${site} greets ${HOST}`;
const guestWith = async (policy, options?) => startGuest(internet, await openTestNetwork(options), policy);
const lookUp = (guest, name, options = "") =>
  guest.sh(`RES_OPTIONS='${options}' getent ahostsv4 ${name}. | awk '{ print $1; exit }'`).then((text) => text.trim());

describe("by address", () => {
  test("by default a guest has TCP, UDP and DNS, under the host's address", async () => {
    const guest = await guestWith({});
    expect(await guest.curl("http://site.test")).toBe(from(SITE));
    expect(await guest.curl("https://other.test")).toBe(from(OTHER_SITE));
    expect(await guest.sh(`exec 3<>/dev/udp/${SITE}/${ECHO_PORT}; echo hi >&3; head -c 2 <&3`)).toBe("hi");
    expect(await lookUp(guest, "other.test", "use-vc")).toBe(OTHER_SITE);
  });

  test.each([
    [{ internet: false }, false, false],
    [{ internet: false, allowOut: [SITE] }, true, false],
    [{ denyOut: [SITE] }, false, true],
    [{ denyOut: [ALL], allowOut: [`${OTHER_SITE}/32`] }, false, true],
    [{ denyOut: [SITE, "203.0.113.0/24", SITE], allowOut: ["203.0.113.7/24"] }, true, true],
    [{ allowOut: [SITE] }, true, true],
  ])("%j", async (policy, reachesSite, reachesOther) => {
    const guest = await guestWith(policy);
    expect(await guest.curl(SITE)).toBe(reachesSite ? from(SITE) : "blocked");
    expect(await guest.curl(OTHER_SITE)).toBe(reachesOther ? from(OTHER_SITE) : "blocked");
  });

  test("without the internet nothing leaves, not even a query, but the host still reaches the guest", async () => {
    const guest = await guestWith({ internet: false });
    await guest.sh(`echo leak >/dev/udp/${SITE}/${ECHO_PORT}`);
    expect(await lookUp(guest, "leak.site.test")).toBe("");
    expect(await lookUp(guest, "leak.site.test", "use-vc")).toBe("");
    expect(await guest.curl(`${DNS_SERVER}:53`)).toBe("blocked");
    expect([...internet.datagrams, ...internet.namesAsked].join()).not.toContain("leak");

    await serveText("guest", 3000, guest.namespace);
    expect(await (await fetch(`http://${guest.slot.guestAddress}:3000`)).text()).toBe("guest");
  });

  test("a new policy ends the connections that it forbids, and only those", async () => {
    const guest = await guestWith({});
    const [kept, ended] = [guest.converse(echoSession(SITE)), guest.converse(echoSession(OTHER_SITE))];
    expect([await kept.say("a"), await ended.say("a")]).toEqual(["a", "a"]);
    await guest.setPolicy({ denyOut: [OTHER_SITE] });
    expect([await kept.say("b"), await ended.say("b")]).toEqual(["b", ""]);
    await guest.setPolicy({});
    expect(await guest.curl(OTHER_SITE)).toBe(from(OTHER_SITE));
  });

  test("of policies set at once the last holds, and a bad one changes nothing", async () => {
    const guest = await guestWith({});
    const longest = Array.from({ length: 1024 }, (_, i) => `203.0.113.${100 + i % 150}/${29 + i % 4}`);
    await Promise.all([guest.setPolicy({ denyOut: longest, allowOut: longest }), guest.setPolicy({ denyOut: [SITE] })]);
    await expect(guest.setPolicy({ allowOut: ["1 }; flush ruleset"] })).rejects.toMatchObject({ code: "invalid" });
    expect([await guest.curl(SITE), await guest.curl(OTHER_SITE)]).toEqual(["blocked", from(OTHER_SITE)]);
  });
});

describe("by domain", () => {
  test("HTTP and TLS reach an allowed name on any port, and no other name is even looked up", async () => {
    const guest = await guestWith({ denyOut: [ALL], allowOut: ["*.Site.test", "other.test"] });
    for (
      const url of ["http://a.site.test", "https://a.site.test", "http://b.site.test:8080", "https://b.site.test:8443"]
    ) {
      expect(await guest.curl(url)).toBe(from(SITE));
    }
    expect(await guest.curl("https://other.test")).toBe(from(OTHER_SITE));
    expect(await lookUp(guest, "site.test")).toBe("");
    expect(await lookUp(guest, "secret.other.test")).toBe("");
    expect(internet.namesAsked).not.toContain("secret.other.test");
  });

  test("an allowed name opens neither its address nor its neighbours there", async () => {
    const guest = await guestWith({ internet: false, allowOut: ["site.test"] });
    expect(await guest.curl("site.test")).toBe(from(SITE));
    expect(await guest.curl(SITE)).toBe("blocked");
    expect(await guest.curl(`--resolve neighbour.test:80:${SITE} http://neighbour.test`)).toBe("blocked");
    expect(await guest.curl(`--resolve neighbour.test:443:${SITE} https://neighbour.test`)).toBe("blocked");
    expect(await guest.converse(echoSession("site.test")).say("not HTTP")).toBe("");
  });

  test("an allowed name leads where DNS says, not where the guest says", async () => {
    const guest = await guestWith({ internet: false, allowOut: ["site.test"] });
    expect(await guest.curl(`--resolve site.test:443:${OTHER_SITE} https://site.test`)).toBe(from(SITE));
    await serveText("site", EGRESS_GATE_PORT, internet.namespace);
    expect(await guest.curl(`-H 'Host: site.test' ${GUEST_LINK.gateway}:${EGRESS_GATE_PORT}`)).toBe("blocked");
  });

  test("an allowed name leads to no private address, nor to the host", async () => {
    await serveText("host", 8080);
    const guest = await guestWith({ internet: false, allowOut: ["*.site.test"] });
    expect(await lookUp(guest, "private.site.test")).toBe(PRIVATE_SITE);
    for (const name of ["private.site.test", "host.site.test"]) {
      expect(await guest.curl(`--resolve ${name}:8080:${SITE} ${name}:8080`)).toBe("blocked");
    }
  });

  test("a large upload and its echo pass whole", async () => {
    const guest = await guestWith({ internet: false, allowOut: ["site.test"] });
    const bytes = `{ printf 'PUT / HTTP/1.1\\r\\nHost: site.test\\r\\n\\r\\n'; seq 2000000; }`;
    const [sent, echoed] = (await guest.sh(`${bytes} | md5sum; exec 3<>/dev/tcp/site.test/${ECHO_PORT}
      ${bytes} >&3 & head -c $(${bytes} | wc -c) <&3 | md5sum`)).split("\n");
    expect(echoed).toBe(sent);
  });

  test("a new policy ends the connections to names that it drops, and only those", async () => {
    const guest = await guestWith({ internet: false, allowOut: ["site.test", "other.test"] });
    const [kept, ended] = ["site.test", "other.test"]
      .map((name) => guest.converse(echoSession(name, `GET / HTTP/1.1\\r\\nHost: ${name}\\r\\n\\r\\n`)));
    expect([await kept.say("a"), await ended.say("a")]).toEqual(["a", "a"]);
    await guest.setPolicy({ internet: false, allowOut: ["site.test"] });
    expect([await kept.say("b"), await ended.say("b")]).toEqual(["b", ""]);
    await guest.setPolicy({});
    expect(await kept.say("c")).toBe("c");
  });

  test("the gate keeps no descriptor of a finished connection", async () => {
    const guest = await guestWith({ internet: false, allowOut: ["site.test"] });
    const countDescriptors = () => [...Deno.readDirSync("/proc/self/fd")].length;
    const before = countDescriptors();
    await guest.curl(`-H 'Connection: close' 'site.test/[1-30]' '${SITE}/[1-30]'`);
    await expect.poll(countDescriptors, WAIT).toBeLessThan(before + 10);
  });
});

test("a hidden domain is not resolved, in any letter case, by the guest or on its behalf", async () => {
  const network = await openTestNetwork({ hiddenDomains: ["site.test", "her.test"] });
  const open = await startGuest(internet, network, {});
  const gated = await startGuest(internet, network, { internet: false, allowOut: ["site.test"] });
  const before = internet.namesAsked.length;
  for (const name of ["site.test", "SITE.Test", "www.site.test"]) expect(await lookUp(open, name)).toBe("");
  expect(await gated.curl(`--resolve site.test:80:${SITE} site.test`)).not.toBe(from(SITE));
  expect(internet.namesAsked.slice(before)).toEqual([]);
  expect(await lookUp(open, "other.test")).toBe(OTHER_SITE);
});

test("a query goes on to the next DNS server if one is down", async () => {
  const guest = await guestWith(
    { internet: false, allowOut: ["site.test"] },
    { dnsServers: [`${SITE}:5353`, DNS_SERVER] },
  );
  expect(await guest.curl("site.test")).toBe(from(SITE));
});
