/** The `docker` template in the production form. Its disk is made by the set-up of `npm run test:soak`. */
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { DOCKER } from "../../vmm/assets/recipes/docker.ts";
import { TemplateDisks } from "../../vmm/assets/template-disks.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { eventually, SLOWDOWN, TestServer } from "../support/server.ts";
import { release } from "./installed-firecracker.ts";
import { dataDirWithLinkedDisks } from "./linked-disks.ts";

const disk = await new TemplateDisks(CACHE_DIR, () => {}).find(DOCKER);

test.skipIf(!release || !disk)("a container runs on Firecracker under systemd, and on in a fork", async () => {
  await using server = new TestServer({ BROOD_HYPERVISOR: "firecracker", BROOD_DISK_TRANSPORT: "ublk" });
  server.dataDir = await dataDirWithLinkedDisks(disk);
  await server.start();
  const sandbox = await Sandbox.create("docker", { ...server.sdkOptions, ...PATIENT });
  await sh(sandbox, "tar -cC /.brood bin/busybox | docker import - small");
  await sh(sandbox, "docker run --detach --publish 8080:80 small /bin/busybox httpd -f -h /etc");

  const [child] = await forkAll(sandbox, 1);
  const headers = { "E2b-Sandbox-Id": child.sandboxId, "E2b-Sandbox-Port": "8080" };
  await eventually(async () =>
    expect(await (await fetch(`${server.url}/hostname`, { headers })).text()).toMatch(/^[0-9a-f]{12}\n$/)
  );
}, 150_000 * SLOWDOWN);
