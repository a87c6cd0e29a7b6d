/** The resolver and the name gate run in the server's process, so a guest must not make them hold much. */
import { expect, onTestFinished, test, vi } from "vitest";
import { GUEST_LINK } from "../../envd/wire.ts";
import { MAX_GATE_CONNECTIONS } from "../../vmm/network/egress-gate.ts";
import { MAX_PENDING_QUERIES } from "../../vmm/network/guest-resolver.ts";
import { run } from "../../vmm/sys/run.ts";
import { settled } from "../proxy/rig.ts";
import { SITE } from "../support/internet.ts";
import { openTestNetwork, startGuest, useInternet } from "./rig.ts";

const internet = useInternet();
const ONLY_SITE = { internet: false, allowOut: ["site.test"] };
const countDescriptors = () => [...Deno.readDirSync("/proc/self/fd")].length;

/** Runs Python in the guest, which keeps its sockets until the test ends. */
async function inGuest(guest, lines) {
  const path = `${internet.directory}/guest.py`;
  await Deno.writeTextFile(
    path,
    `from socket import *\nimport sys\n${lines}\nprint("done", flush=True)\nsys.stdin.read()`,
  );
  expect(await guest.converse(`python3 ${path}`).say("")).toBe("done");
}

async function dropAtSite(port) {
  const input = `table ip hole { chain in { type filter hook input priority filter; th dport ${port} drop; }; }\n`;
  await internet.namespace.run(["nft", "-f", "-"], input);
  onTestFinished(() => internet.namespace.run(["nft", "delete table ip hole"]));
}

const sendQueries = (count) => `s = socket(AF_INET, SOCK_DGRAM)
for _ in range(${count}): s.sendto(b"id\\1\\0\\0\\1" + bytes(6) + b"\\4site\\4test\\0\\0\\1\\0\\1", ("${GUEST_LINK.gateway}", 53))`;

test("queries that get no answer do not pile up", async () => {
  await dropAtSite(53);
  const guest = await startGuest(internet, await openTestNetwork());
  const before = countDescriptors();
  await inGuest(guest, sendQueries(3 * MAX_PENDING_QUERIES));
  expect(await settled(countDescriptors) - before).toBeLessThan(MAX_PENDING_QUERIES + 20);
});

test("a flood of queries is dropped before the server reads it", async () => {
  const guest = await startGuest(internet, await openTestNetwork(), { internet: false });
  await guest.inSlot(["nft", "add rule ip slot resolver counter"]);
  await inGuest(guest, sendQueries(50_000));
  const [, passed] = /counter packets (\d+)/.exec(await guest.inSlot(["nft", "list chain ip slot resolver"]));
  expect(Number(passed)).toBeLessThan(25_000);
});

test("connections that name no server do not pile up", async () => {
  const guest = await startGuest(internet, await openTestNetwork(), ONLY_SITE);
  const before = countDescriptors();
  await inGuest(
    guest,
    `held = [socket() for _ in range(${MAX_GATE_CONNECTIONS + 200})]\nfor s in held: s.connect_ex(("${SITE}", 80))`,
  );
  expect(await settled(countDescriptors) - before).toBeLessThan(MAX_GATE_CONNECTIONS + 20);
});

test("a connection that names no server in time is reset", async () => {
  const guest = await startGuest(internet, await openTestNetwork(), ONLY_SITE);
  const { timeout } = AbortSignal;
  using _sooner = vi.spyOn(AbortSignal, "timeout").mockImplementation((ms) => timeout(ms / 100));
  expect(await guest.sh(`exec 3<>/dev/tcp/${SITE}/80; timeout 5 cat <&3 2>&1; true`)).toContain("reset by peer");
});

test("the gate stops dialling for a guest that has left", async () => {
  await dropAtSite(80);
  const guest = await startGuest(internet, await openTestNetwork(), ONLY_SITE);
  await inGuest(
    guest,
    `import struct, time
held = [create_connection(("${SITE}", 80)) for _ in range(50)]
for s in held: s.send(b"GET / HTTP/1.1\\r\\nHost: site.test\\r\\n\\r\\n")
time.sleep(0.5)
for s in held: s.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0)); s.close()`,
  );
  await settled(countDescriptors);
  expect(await run(["ss", "--tcp", "--no-header", "state", "syn-sent"])).toBe("");
});
