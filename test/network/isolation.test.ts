import { describe, expect, onTestFinished, test } from "vitest";
import { GUEST_LINK } from "../../envd/wire.ts";
import { MAX_GUEST_CONNECTIONS } from "../../vmm/network/rulesets.ts";
import { run } from "../../vmm/sys/run.ts";
import {
  ECHO_PORT,
  HOST,
  ip,
  OTHER_PRIVATE_SITE,
  PRIVATE_RANGE,
  PRIVATE_SITE,
  ROUTER,
  SITE,
} from "../support/internet.ts";
import { INSTANCE_ID, openTestNetwork, serveText, startGuest, useInternet, WAIT } from "./rig.ts";

const internet = useInternet();
const EVERYTHING = { allowOut: ["0.0.0.0/0"] };
const SLOT_GATEWAY = "198.19.0.1";
const HOST_TABLE = `table inet brd${INSTANCE_ID}`;
const guestWith = async (policy, options?) => startGuest(internet, await openTestNetwork(options), policy);
const curlFrom = (prefix, url) =>
  run([...prefix, "curl", "-s", "--noproxy", "*", "-m", "20", url]).catch(() => "blocked");

// Each of the two rule sets must hold alone.
describe.each([
  ["the host's rules", (guest) => guest.inSlot(["nft", "flush chain ip slot forward"])],
  ["the slot's rules", async (_, network) => {
    // This stops the repairs, and leaves the slot to its guest's link.
    await network.detach();
    await run(["nft", `flush chain inet brd${INSTANCE_ID} input; flush chain inet brd${INSTANCE_ID} forward`]);
  }],
])("%s keep a guest, whatever its policy, from", (_, removeOtherRules) => {
  async function startTwo(options?) {
    const network = await openTestNetwork(options);
    const guests = [await startGuest(internet, network, EVERYTHING), await startGuest(internet, network)];
    // As a VM's process would.
    for (const { slot } of guests) {
      const holder = Deno.openSync(slot.namespacePath);
      onTestFinished(() => holder.close());
    }
    // Else the second slot would turn a caller away itself.
    await guests[1].inSlot(["nft", `insert rule ip slot divert iifname uplink dnat to ${GUEST_LINK.address}`]);
    await removeOtherRules(guests[0], network);
    expect(await guests[0].curl(SITE)).toContain("greets");
    return guests;
  }

  test("the host, another sandbox and the denied ranges", async () => {
    const [guest, other] = await startTwo({ allowedRanges: ["198.18.0.0/15"] });
    await serveText("host", 3000);
    await serveText("other", 3000, other.namespace);
    for (const url of [HOST, SLOT_GATEWAY, GUEST_LINK.gateway, other.slot.guestAddress]) {
      expect(await guest.curl(`${url}:3000`), url).toBe("blocked");
    }
    expect(await guest.curl(PRIVATE_SITE)).toBe("blocked");
  });

  test("all but what the operator allows, where a range does not open the host", async () => {
    const [guest] = await startTwo({ allowedRanges: [PRIVATE_SITE, "192.0.2.0/24"] });
    await serveText("host", 3000);
    expect(await guest.curl(PRIVATE_SITE)).toContain("greets");
    expect(await guest.curl(OTHER_PRIVATE_SITE)).toBe("blocked");
    expect(await guest.curl(`${HOST}:3000`)).toBe("blocked");
  });

  test("a port that the host publishes", async () => {
    await run(["nft", "-f", "-"], {
      input: `table ip published { chain in { type nat hook prerouting priority dstnat
        ip daddr ${HOST} tcp dport 3000 dnat to ${SITE}:80; }; }\n`,
    });
    onTestFinished(() => run(["nft", "delete table ip published"]));
    const [guest] = await startTwo();
    expect(await guest.curl(`${HOST}:3000`)).toBe("blocked");
  });
});

test("the operator opens the host by naming its address", async () => {
  await serveText("host", 3000);
  expect(await (await guestWith({}, { allowedRanges: [HOST] })).curl(`${HOST}:3000`)).toBe("host");
});

test("the default deny list is in both rule sets", async () => {
  const guest = await guestWith({}, { deniedRanges: undefined });
  for (const listing of [await run(["nft", `list ${HOST_TABLE}`]), await guest.inSlot(["nft", "list ruleset"])]) {
    const rule = listing.split("\n").find((line) => line.includes("10.0.0.0/8"));
    expect(rule).toMatch(/daddr \{.*\} goto refuse$/);
    expect(/\{ (.*) \}/.exec(rule)[1].split(", ")).toEqual([
      ...["0.0.0.0/8", "10.0.0.0/8", "34.118.224.0/20", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16"],
      ...["169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"],
    ]);
  }
});

test("a guest can neither forge its source nor send IP options", async () => {
  const guest = await guestWith({});
  await ip("address add 203.0.113.99 dev eth0", guest.namespace);
  await guest.namespace.run([
    "python3",
    "-c",
    `from socket import *
def send(text, source, options=b""):
    s = socket(AF_INET, SOCK_DGRAM); s.bind((source, 0)); s.setsockopt(SOL_IP, IP_OPTIONS, options)
    s.sendto(text, ("${SITE}", ${ECHO_PORT}))
send(b"forged", "203.0.113.99")
send(b"options", "${GUEST_LINK.address}", bytes([1, 1, 1, 0]))
send(b"honest", "${GUEST_LINK.address}")`,
  ]);
  await expect.poll(() => internet.datagrams, WAIT).toContain("honest");
  expect(internet.datagrams).toEqual(["honest"]);
});

test("a slot has no IPv6", async () => {
  const slot = await (await openTestNetwork()).createSlot(() => 0);
  const inSlot = (...command) => run(["nsenter", `--net=${slot.namespacePath}`, ...command]);
  for (const link of ["tap0", "uplink"]) {
    expect(await inSlot("cat", `/proc/sys/net/ipv6/conf/${link}/disable_ipv6`)).toBe("1\n");
  }
  expect(await run(["ip", "-6", "address"])).not.toContain(INSTANCE_ID);
});

test("only the server reaches a guest: no other user, and no other machine", async () => {
  const guest = await guestWith({});
  await serveText("guest", 3000, guest.namespace);
  const url = `${guest.slot.guestAddress}:3000`;
  await ip(`route replace ${guest.slot.guestAddress} via ${HOST} src ${ROUTER}`, internet.namespace);
  expect(await curlFrom([], url)).toBe("guest");
  expect(await curlFrom(["setpriv", "--reuid=65534"], url)).toBe("blocked");
  expect(await curlFrom(["nsenter", `--net=${internet.namespace.path}`], url)).toBe("blocked");
});

test("the hypervisor's own process has no network", async () => {
  const guest = await guestWith({});
  await expect(guest.inSlot(["bash", "-c", `echo out >/dev/udp/${SITE}/${ECHO_PORT}`])).rejects.toThrow(
    "not permitted",
  );
});

test("a guest cannot fill the host's connection table", async () => {
  const guest = await guestWith({});
  const countTracked = () => Number(Deno.readTextFileSync("/proc/sys/net/netfilter/nf_conntrack_count"));
  const openFlows = (first, count) =>
    guest.namespace.run([
      "python3",
      "-c",
      `from socket import *
s = socket(AF_INET, SOCK_DGRAM); s.bind(("", 9))
for port in range(${first}, ${first + count}): s.sendto(b"", ("${SITE}", port))`,
    ]);
  const before = countTracked();
  await openFlows(10_000, MAX_GUEST_CONNECTIONS);
  expect(countTracked() - before, "the rate").toBeLessThan(MAX_GUEST_CONNECTIONS - 100);

  // Rather than wait for the rate to let more through.
  const [, handle] = /limit rate.*handle (\d+)/.exec(
    await guest.inSlot(["nft", "-a", "list chain ip slot limit_connections"]),
  );
  await guest.inSlot(["nft", `delete rule ip slot limit_connections handle ${handle}`]);
  await openFlows(20_000, MAX_GUEST_CONNECTIONS);
  expect(countTracked() - before, "the count").toBeLessThan(MAX_GUEST_CONNECTIONS + 100);
});

describe("beside another firewall", () => {
  const iptables = (script) => run(["sh", "-ec", script.replaceAll(/^\s*-/gm, "iptables -")]);
  const DROP_ALL = "-P INPUT DROP\n-P FORWARD DROP\n-A FORWARD -j REJECT\n-A INPUT -i wan -j ACCEPT";
  const ACCEPT_ALL = "-P INPUT ACCEPT\n-P FORWARD ACCEPT\n-F";

  test("guests work though it drops all that it does not know, and stopping leaves it as it was", async () => {
    await iptables(DROP_ALL);
    onTestFinished(() => iptables(ACCEPT_ALL));
    const before = await iptables("-S");
    const network = await openTestNetwork();
    const guest = await startGuest(internet, network);
    await serveText("guest", 3000, guest.namespace);
    await serveText("host", 3000);
    expect(await guest.curl("site.test")).toContain("greets");
    expect(await curlFrom([], `${guest.slot.guestAddress}:3000`)).toBe("guest");
    expect([await guest.curl(PRIVATE_SITE), await guest.curl(`${HOST}:3000`)]).toEqual(["blocked", "blocked"]);
    await network.stop();
    expect(await iptables("-S")).toBe(before);
  });

  test("Brood's rules come back after it reloads", async () => {
    const guest = await guestWith({});
    await run(["nft", "flush ruleset"]);
    await iptables(DROP_ALL);
    onTestFinished(() => iptables(ACCEPT_ALL));
    await expect.poll(() => guest.curl(`-m 1 ${SITE}`), WAIT).toContain("greets");
    expect(await run(["nft", `list ${HOST_TABLE}`])).toContain(PRIVATE_RANGE);
  });
});
