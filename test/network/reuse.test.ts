/** A namespace that serves one guest after another keeps nothing of the former. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { CONTROL_PORT, GUEST_LINK } from "../../envd/wire.ts";
import { NO_EGRESS } from "../../vmm/network/network.ts";
import { Slots } from "../../vmm/network/slots.ts";
import { GuestControl } from "../../vmm/runners/guest-control.ts";
import { run } from "../../vmm/sys/run.ts";
import { ECHO_PORT, HOST, OTHER_SITE, SITE } from "../support/internet.ts";
import { echoSession, openTestNetwork, serveText, startGuest, useInternet, WAIT } from "./rig.ts";

const internet = useInternet();
const inSlot = (slot, script) => run(["nsenter", `--net=${slot.namespacePath}`, "sh", "-ec", script]);
const python = (guest, lines) => guest.namespace.run(["python3", "-c", `from socket import *\n${lines}`]);
/** The kernel gives a new namespace the number of one that is gone, so the test marks those that it has seen. */
const mark = (slot) => inSlot(slot, "ip link set lo alias seen");
const isMarked = async (slot) => (await inSlot(slot, "ip link show lo")).includes("seen");

async function reusingSlots() {
  const slots = new Slots((await openTestNetwork()).slotSettings, 1);
  onTestFinished(() => slots.releaseAll());
  return slots;
}

/** All that the kernel shows of a slot, less its own address and what numbers its links. */
async function stateOf(slot) {
  const state = await inSlot(
    slot,
    `ip -4 -brief address | sed 's/@if[0-9]* *//'; ip route show table all; ip route show cache; ip neighbour | sort
    ip tcp_metrics; nft list ruleset; grep -v face /proc/net/dev | sort; ss -Htuan
    cat /proc/sys/net/netfilter/nf_conntrack_count`,
  );
  // The kernel takes up to a second to note the state of a new link.
  return state.replaceAll(/UP|DOWN|UNKNOWN|linkdown/g, "").replaceAll(slot.guestAddress, "SLOT").replaceAll(/ +/g, " ");
}

test("the next guest finds no connection, rule, counter, neighbour or server of the former", async () => {
  const slots = await reusingSlots();
  const fresh = await slots.createSlot(() => 0);
  const former = await startGuest(internet, slots, { ...NO_EGRESS, allowOut: ["site.test", OTHER_SITE] });
  await mark(former.slot);
  expect(await former.curl("site.test")).toContain("greets");
  expect(await former.converse(echoSession(OTHER_SITE)).say("open")).toBe("open");
  await former.sh(`echo out >/dev/udp/${OTHER_SITE}/${ECHO_PORT}`);
  expect(await inSlot(former.slot, "cat /proc/sys/net/netfilter/nf_conntrack_count")).not.toBe("0\n");
  expect(await inSlot(former.slot, "ip neighbour")).toContain(GUEST_LINK.address);
  await former.slot.recycle();

  const next = await slots.createSlot((index) => 7000 + index);
  expect(await isMarked(next)).toBe(true);
  expect(await stateOf(next)).toBe(await stateOf(fresh));
  expect(next.guestAddress).not.toBe(former.slot.guestAddress);
  expect(await inSlot(next, "ip -d link show tap0")).toContain(`user ${7000 + next.index}`);
  expect(await run(["sh", "-c", "ip address; ip route; ip neighbour"])).not.toContain(`${former.slot.guestAddress} `);
  await expect(former.slot.setPolicy(NO_EGRESS)).rejects.toThrow("released");
});

test("a reused namespace has a resolver and a policy of its own", async () => {
  const slots = await reusingSlots();
  const former = await startGuest(internet, slots, NO_EGRESS);
  await mark(former.slot);
  former.slot.setOffline(true);
  await former.slot.recycle();
  const next = await startGuest(internet, slots);
  expect(await isMarked(next.slot)).toBe(true);
  expect(await next.curl("site.test")).toBe(`${SITE} greets ${HOST}`);
});

test("a late answer to the former guest's query does not reach the next", async () => {
  const upstream = internet.namespace.enter(() => Deno.listenDatagram({ transport: "udp", hostname: SITE, port: 53 }));
  onTestFinished(() => upstream.close());
  const slots = new Slots((await openTestNetwork({ dnsServers: [SITE] })).slotSettings, 1);
  onTestFinished(() => slots.releaseAll());
  const ask = (id) => `s = socket(AF_INET, SOCK_DGRAM); s.bind(("", 5000))
s.sendto(b"${id}\\1\\0\\0\\1" + bytes(6) + b"\\4site\\4test\\0\\0\\1\\0\\1", ("${GUEST_LINK.gateway}", 53))`;
  const former = await startGuest(internet, slots);
  await mark(former.slot);
  await python(former, ask("AA"));
  const formerQuery = await upstream.receive();
  await former.slot.recycle();

  const next = await startGuest(internet, slots);
  const heard = python(next, `${ask("BB")}\nprint(s.recv(99)[:2].decode())`);
  const nextQuery = await upstream.receive();
  for (const query of [formerQuery, nextQuery]) await upstream.send(...query).then(() => sleep(100));
  expect([await heard, await isMarked(next.slot)]).toEqual(["BB\n", true]);
});

test("a guest that used up its rate leaves the next a whole one", async () => {
  const slots = await reusingSlots();
  const openFlows = (guest, count) =>
    python(
      guest,
      `s = socket(AF_INET, SOCK_DGRAM)\nfor port in range(10000, ${10_000 + count}): s.sendto(b"", ("${SITE}", port))`,
    );
  const former = await startGuest(internet, slots);
  await mark(former.slot);
  await openFlows(former, 5000);
  await former.slot.recycle();
  const next = await startGuest(internet, slots);
  await openFlows(next, 1900);
  expect(await isMarked(next.slot)).toBe(true);
  expect(Number(await inSlot(next.slot, "cat /proc/sys/net/netfilter/nf_conntrack_count"))).toBe(1900);
});

test("a namespace in which part of a packet waits is not reused", async () => {
  const slots = await reusingSlots();
  const former = await startGuest(internet, slots);
  await mark(former.slot);
  const firstFragment =
    `bytes([0x45, 0, 0, 0, 0, 7, 0x20, 0, 64, 17, 0, 0, 0, 0, 0, 0]) + inet_aton("${SITE}") + bytes(16)`;
  await python(former, `socket(AF_INET, SOCK_RAW, IPPROTO_RAW).sendto(${firstFragment}, ("${SITE}", 0))`);
  await former.slot.recycle();
  expect(await isMarked(await slots.createSlot(() => 0))).toBe(false);
});

test("an offline guest answers the host, and reaches and resolves nothing", async () => {
  const guest = await startGuest(internet, await openTestNetwork());
  await serveText("guest", 3000, guest.namespace);
  guest.slot.setOffline(true);
  await guest.sh(`echo offline >/dev/udp/${SITE}/${ECHO_PORT}`);
  expect(await guest.curl("offline.site.test")).toBe("blocked");
  expect(await run(["curl", "-s", "--noproxy", "*", `${guest.slot.guestAddress}:3000`])).toBe("guest");
  guest.slot.setOffline(false);
  await guest.sh(`echo online >/dev/udp/${SITE}/${ECHO_PORT}`);
  await expect.poll(() => internet.datagrams, WAIT).toContain("online");
  expect([...internet.datagrams, ...internet.namesAsked].join()).not.toContain("offline");
});

test("a slot ends though its nft hangs", async () => {
  const slots = await reusingSlots();
  const slot = await slots.createSlot(() => 0);
  await mark(slot);
  const path = Deno.env.get("PATH");
  await Deno.writeTextFile(`${internet.directory}/nft`, "#!/bin/sh\nexec sleep 600\n", { mode: 0o755 });
  Deno.env.set("PATH", `${internet.directory}:${path}`);
  const change = slot.setPolicy(NO_EGRESS).catch(() => "failed");
  await sleep(100).finally(() => Deno.env.set("PATH", path));
  expect(await Promise.race([slot.recycle().then(() => change), sleep(20_000)])).toBe("failed");
  expect(await isMarked(await slots.createSlot(() => 0))).toBe(false);
});

test("a handshake does not depend on its first SYN", async () => {
  const guest = await startGuest(internet, await openTestNetwork());
  await serveText("", CONTROL_PORT, guest.namespace);
  // Every SYN from the first port is lost, TCP's own repeats included.
  await guest.namespace.run(
    ["nft", "-f", "-"],
    `table ip lossy {
      set first { type inet_service; flags dynamic; size 1; }
      chain in { type filter hook input priority filter; tcp flags syn add @first { tcp sport }; tcp sport @first drop; }
    }\n`,
  );
  await new GuestControl(guest.slot.guestAddress, new AbortController().signal, 20_000).handshake({});
  expect(await guest.namespace.run(["nft", "list set ip lossy first"])).toContain("elements");
});
