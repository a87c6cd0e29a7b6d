/** The built-in `docker` template. One sandbox lives through all the tests. */
import { Sandbox } from "e2b";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { hasOutboundConnection } from "../../vmm/machines/idle-guest.ts";
import { shellQuote } from "../../vmm/sys/run.ts";
import { COMPOSE_STACK, MIRROR_SETTINGS, startMirror } from "../support/docker.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { ECHO_PORT, OTHER_SITE, SITE } from "../support/internet.ts";
import { eventually, useServer } from "../support/server.ts";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

let mirror, sandbox;
beforeAll(async () => void (mirror = await startMirror()));
afterAll(() => mirror.stop());
const server = useServer({ ...MIRROR_SETTINGS, BROOD_MEMORY_OVERCOMMIT: "8" });
beforeAll(async () => void (sandbox = await Sandbox.create("docker", PATIENT)));

async function count({ sandboxId }) {
  const headers = { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": "8080" };
  return (await (await fetch(`${server.url}/cgi-bin/ask`, { headers })).text()).trim();
}

test("dockerd runs in the snapshot, with no unit failed", async () => {
  expect(await sh(sandbox, "systemctl list-units --failed --no-legend; systemctl is-active docker")).toBe("active");
});

test("user builds and starts a Compose stack from the mirror, and the proxy reaches its port", async () => {
  await sandbox.files.write(Object.entries(COMPOSE_STACK).map(([name, data]) => ({ path: `stack/${name}`, data })));
  await sh(sandbox, "cd stack && docker compose up --detach");
  await eventually(async () => expect(await count(sandbox)).toBe("1"));
});

test("containers obey the sandbox's egress policy", async () => {
  const script = `for to in site.test ${OTHER_SITE}; do wget -qO /dev/null http://$to && echo $to; done; true`;
  const reachable = () => sh(sandbox, `docker exec stack-web-1 sh -c '${script}'`);
  expect(await reachable()).toBe(`site.test\n${OTHER_SITE}`);
  await sandbox.updateNetwork({ denyOut: [SITE] });
  expect(await reachable()).toBe(OTHER_SITE);
  await sandbox.updateNetwork({ denyOut: ["0.0.0.0/0"], allowOut: ["site.test"] });
  expect(await reachable()).toBe("site.test");
});

test("a container's connection to the outside keeps its sandbox awake, but not one to another container", async () => {
  const run = async (command) => ({ output: await sh(sandbox, command.map(shellQuote).join(" "), { user: "root" }) });
  const connect = (to) => sh(sandbox, `docker exec --detach stack-web-1 sh -c 'sleep 600 | nc ${to}'`);
  await sh(sandbox, "docker run --detach --network stack_default --name peer stand-in nc -ll -p 99 -e cat");
  await connect("peer 99");
  await eventually(async () => expect(await sh(sandbox, "docker exec peer netstat -tn")).toContain("ESTABLISHED"));
  expect(await hasOutboundConnection(run)).toBe(false);
  await connect(`site.test ${ECHO_PORT}`);
  await eventually(async () => expect(await hasOutboundConnection(run)).toBe(true));
  await sh(sandbox, "docker exec stack-web-1 killall nc; docker rm --force peer");
  expect(await hasOutboundConnection(run)).toBe(false);
});

test("the stack runs on after a pause, and in each of 16 forks on its own", async () => {
  await sandbox.pause();
  await sandbox.connect(PATIENT);
  expect(await count(sandbox)).toBe("2");
  const children = await forkAll(sandbox, 16);
  for (const each of [...children, sandbox]) expect(await count(each)).toBe("3");
  await Promise.all(children.slice(1).map((child) => child.kill()));
  expect(await sh(children[0], "docker run --rm stand-in echo new")).toBe("new");
});
