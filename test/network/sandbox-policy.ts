/** The network policy as a user meets it, on real VMs. The lab runs the same cases on Firecracker. */
import { Sandbox } from "e2b";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { settled } from "../proxy/rig.ts";
import { DNS_SERVER, HOST, OTHER_SITE, PRIVATE_RANGE, PRIVATE_SITE, SITE, startInternet } from "../support/internet.ts";
import { SLOWDOWN, useServer } from "../support/server.ts";
import { serveText } from "./rig.ts";

const LIFETIME = { timeoutMs: 3_600_000, requestTimeoutMs: 120_000 * SLOWDOWN };

/** Which of the URLs answer the sandbox. */
async function reachable(sandbox, urls) {
  const fetchEach = `for url in ${urls.join(" ")}; do
    /.brood/bin/busybox wget -qT ${30 * SLOWDOWN} -O /dev/null http://$url && echo $url; done; true`;
  const { stdout } = await sandbox.commands.run(fetchEach, LIFETIME);
  return stdout.split("\n").filter(Boolean);
}

export function describeSandboxPolicy(settings = {}) {
  describe("a sandbox's network", () => {
    let internet;
    beforeAll(async () => void (internet = await startInternet()));
    afterAll(() => internet.stop());
    const server = useServer(
      { BROOD_DNS_SERVERS: DNS_SERVER, BROOD_DENIED_RANGES: PRIVATE_RANGE, ...settings },
      { killAfterEach: true },
    );
    const create = (options = {}) => Sandbox.create({ ...LIFETIME, ...options });

    test("is open by default, but for the host and private ranges, and follows a live replacement", async () => {
      await serveText("host", 3000);
      const sandbox = await create();
      expect(await reachable(sandbox, ["site.test", OTHER_SITE, PRIVATE_SITE, `${HOST}:3000`]))
        .toEqual(["site.test", OTHER_SITE]);

      await sandbox.updateNetwork({ denyOut: [SITE], allowOut: [PRIVATE_SITE] }, LIFETIME);
      expect(await reachable(sandbox, ["site.test", OTHER_SITE, PRIVATE_SITE])).toEqual([OTHER_SITE]);
      await expect(sandbox.updateNetwork({ denyOut: ["site.test"] })).rejects.toThrow("\"site.test\"");
      await sandbox.updateNetwork({}, LIFETIME);
      expect(await reachable(sandbox, [SITE])).toEqual([SITE]);
    });

    test("keeps its policy through pause, fork and a crash of the server", async () => {
      const urls = ["a.site.test", "neighbour.test", SITE, OTHER_SITE];
      const allowed = ["a.site.test", OTHER_SITE];
      const sandbox = await create({ network: { denyOut: ["0.0.0.0/0"], allowOut: ["other.test"] } });
      await sandbox.updateNetwork({ allowInternetAccess: false, allowOut: ["*.site.test", OTHER_SITE] }, LIFETIME);
      await sandbox.pause(LIFETIME);
      await sandbox.connect(LIFETIME);
      expect(await reachable(sandbox, urls)).toEqual(allowed);
      const [child] = await sandbox.fork({ count: 1, ...LIFETIME });
      expect(await reachable(child, urls)).toEqual(allowed);

      await server.stop("SIGKILL");
      await server.start();
      expect(await reachable(child, urls)).toEqual(allowed);
    });

    test("is closed before the guest's first instruction", async () => {
      const parent = await create();
      await parent.commands.run(
        `exec 3>/dev/udp/${SITE}/7; while :; do echo -n tick >&3; read -t 0.01 <> <(:); done 2>/dev/null`,
        { background: true, ...LIFETIME },
      );
      await expect.poll(() => internet.datagrams.length, { timeout: 60_000 * SLOWDOWN }).toBeGreaterThan(0);
      const { snapshotId } = await parent.createSnapshot(LIFETIME);
      await parent.kill();

      const countBefore = await settled(() => internet.datagrams.length);
      const closed = await Sandbox.create(snapshotId, { ...LIFETIME, allowInternetAccess: false });
      expect(await reachable(closed, [SITE])).toEqual([]);
      expect(internet.datagrams.length).toBe(countBefore);
      // The sender was there all along.
      await closed.updateNetwork({}, LIFETIME);
      await expect.poll(() => internet.datagrams.length, { timeout: 60_000 * SLOWDOWN }).toBeGreaterThan(countBefore);
    });
  });
}
