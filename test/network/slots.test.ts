import { expect, onTestFinished, test } from "vitest";
import { NO_EGRESS, OPEN_EGRESS } from "../../vmm/network/network.ts";
import { run } from "../../vmm/sys/run.ts";
import { HOST, OTHER_SITE, SITE } from "../support/internet.ts";
import { INSTANCE_ID, openTestNetwork, startGuest, useInternet, WAIT } from "./rig.ts";

const internet = useInternet();
const asRoot = () => 0;
const slotLinks = () => Deno.networkInterfaces().filter(({ name }) => name.includes(INSTANCE_ID));

/** Holds a slot's namespace as its VM's process would. */
async function startProcessIn(slot) {
  const args = [`--net=${slot.namespacePath}`, "sh", "-c", "echo; exec cat"];
  const child = new Deno.Command("nsenter", { args, stdin: "piped", stdout: "piped" }).spawn();
  onTestFinished(() => child.stdin.close());
  await child.stdout.getReader().read();
  return child.pid;
}

test("slots made at once are distinct, and leave no link or descriptor behind", async () => {
  const network = await openTestNetwork();
  await (await network.createSlot(asRoot)).release();
  const countDescriptors = () => [...Deno.readDirSync("/proc/self/fd")].length;
  const before = countDescriptors();
  const slots = await Promise.all(Array.from({ length: 20 }, () => network.createSlot((index) => 5000 + index)));
  expect(new Set(slots.map((slot) => slot.guestAddress)).size).toBe(20);
  expect(await run(["nsenter", `--net=${slots[2].namespacePath}`, "ip", "-d", "link"])).toContain("user 5003");

  await slots[0].setPolicy({ ...NO_EGRESS, allowOut: ["site.test"] });
  await Promise.all([...slots, ...slots].map((slot) => slot.release()));
  await expect.poll(slotLinks, WAIT).toEqual([]);
  // The runtime opens a few of its own as it goes. A leak would be at least one a slot.
  await expect.poll(countDescriptors, WAIT).toBeLessThan(before + 10);
  await expect(slots[1].setPolicy(NO_EGRESS)).rejects.toThrow("released");
});

test("packets for an address's former holder do not upset its next slot", async () => {
  const network = await openTestNetwork({ cidr: "198.19.0.0/28" });
  const flood = `
import socket, time
out, end = socket.socket(socket.AF_INET, socket.SOCK_DGRAM), time.time() + 60
out.setblocking(False)
print(flush=True)
while time.time() < end:
    for last in range(2, 12):
        try: out.sendto(b"", (f"198.19.0.{last}", 9))
        except OSError: pass`;
  const sender = new Deno.Command("python3", { args: ["-c", flood], stdout: "piped" }).spawn();
  onTestFinished(() => sender.kill());
  await sender.stdout.getReader().read();
  for (let index = 0; index < 10; index++) expect((await network.createSlot(asRoot)).index).toBe(index);
});

test("an address is reused last, and not while a VM still has it", async () => {
  const network = await openTestNetwork({ cidr: "198.19.0.0/29" });
  const [first, second] = [await network.createSlot(asRoot), await network.createSlot(asRoot)];
  await startProcessIn(first);
  await Promise.all([first.release(), second.release()]);
  await expect.poll(() => slotLinks().length, WAIT).toBe(1);

  const indexes = [];
  for (let i = 0; i < 4; i++) indexes.push((await network.createSlot(asRoot)).index);
  expect(indexes).toEqual([2, 3, 4, 1]);
  await expect(network.createSlot(asRoot)).rejects.toMatchObject({ code: "busy" });
});

test("a policy holds with no server, and the next server takes it over", async () => {
  const policy = { ...NO_EGRESS, allowOut: [OTHER_SITE, "site.test"] };
  const first = await openTestNetwork();
  const guest = await startGuest(internet, first, policy);
  const vmPid = await startProcessIn(guest.slot);
  await first.detach();
  expect(await guest.curl(OTHER_SITE)).toContain("greets");
  expect(await guest.curl(`-H 'Host: site.test' ${SITE}`)).toBe("blocked");

  const second = await openTestNetwork();
  const slot = await second.adoptSlot(guest.slot.index, vmPid, policy);
  expect([await guest.curl("site.test"), await guest.curl(SITE)]).toEqual([`${SITE} greets ${HOST}`, "blocked"]);
  await slot.setPolicy(OPEN_EGRESS);
  expect(await guest.curl(SITE)).toContain("greets");
  expect((await second.createSlot(asRoot)).index).not.toBe(slot.index);
  await expect(second.adoptSlot(9, Deno.pid, policy)).rejects.toThrow("no network namespace of its own");
});

test("an address without a slot leads nowhere, and stopping removes every trace", async () => {
  const network = await openTestNetwork();
  await startProcessIn(await network.createSlot(asRoot));
  expect(await run(["ip", "route"])).toContain("unreachable 198.19.0.0/16");
  await network.stop();
  expect(await run(["sh", "-c", "ip address; ip route; nft list ruleset"])).not.toMatch(/198\.19\.|0123abcd/);
});

test("two servers share a host, unless their ranges overlap", async () => {
  const one = await startGuest(internet, await openTestNetwork({ cidr: "198.19.0.0/24" }));
  await expect(openTestNetwork({ instanceId: "00000002" })).rejects.toThrow("BROOD_SANDBOX_CIDR");
  const second = await openTestNetwork({ instanceId: "00000002", cidr: "198.19.1.0/24" });
  expect(await (await startGuest(internet, second)).curl("site.test")).toContain("greets");
  await second.stop();
  expect(await one.curl("site.test")).toContain("greets");
});

test.each([
  [{ cidr: "198.19.0.0/8" }, "from /16 to /29"],
  [{ allowedRanges: ["site.test"] }, "allowed range \"site.test\""],
  [{ deniedRanges: ["192.0.2.0/33"] }, "denied range \"192.0.2.0/33\""],
  [{ dnsServers: ["192.0.2.1:0"] }, "DNS server \"192.0.2.1:0\""],
])("the settings %j are refused", async (options, message) => {
  await expect(openTestNetwork(options)).rejects.toThrow(message);
});
