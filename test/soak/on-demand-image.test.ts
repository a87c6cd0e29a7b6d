import { Sandbox } from "e2b";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, expect, test } from "vitest";
import { pushDisk } from "../../vmm/images/registry/push.ts";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { layerFromRawImage } from "../../vmm/layers/raw-image.ts";
import { run } from "../../vmm/sys/run.ts";
import { MiB, noise } from "../storage/fixture.ts";
import { busyboxEntries, tarOf } from "../support/image-fixtures.ts";
import { startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";

const registry = await startRegistry();
const server = useServer({ BROOD_PRIVATE_REGISTRIES: registry.url }, { killAfterEach: true });
const dir = mkdtempSync(`${tmpdir()}/brood-on-demand-`);
afterAll(() => {
  registry.stop();
  rmSync(dir, { recursive: true });
});

const create = (name) => Sandbox.create(name, { requestTimeoutMs: 0 });
const stdout = async (sandbox, command) => (await sandbox.commands.run(command, { timeoutMs: 0 })).stdout.trim();
const FILE_COUNT = 256;
const FILE_BYTES = 4 * MiB;

/** Made by mke2fs and not by a conversion, as another tool's image would be. */
async function pushGigabyte() {
  await Deno.mkdir(`${dir}/root/data`, { recursive: true });
  await run(["tar", "-x", "-C", `${dir}/root`], { input: tarOf(busyboxEntries()) });
  for (let n = 0; n < FILE_COUNT; n++) writeFileSync(`${dir}/root/data/${n}`, noise(FILE_BYTES, n));
  const initialised = "lazy_itable_init=0,lazy_journal_init=0";
  await run(["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-E", initialised, "-d", `${dir}/root`, `${dir}/raw`, "4G"]);
  rmSync(`${dir}/root`, { recursive: true });
  const id = newLayerId();
  await layerFromRawImage(`${dir}/raw`, `${dir}/${id}`);
  rmSync(`${dir}/raw`);
  const workspace = {
    layersDir: dir,
    scratchDir: await Deno.makeTempDir({ dir }),
    signal: new AbortController().signal,
  };
  const target = { address: { origin: registry.url, repository: "large", denyList: "none" }, tag: "latest" };
  await pushDisk({ stack: [id] }, { env: {} }, target, { ...workspace, assertRoomFor() {} });
  rmSync(`${dir}/${id}`);
  return `${registry.host}/large`;
}

test("a 1 GB overlaybd image runs its first command having fetched under a tenth of itself", async () => {
  const name = await pushGigabyte();
  const sandbox = await create(name);
  expect(await stdout(sandbox, "ls /data | wc -l")).toBe(`${FILE_COUNT}`);
  console.log(`Fetched ${(registry.bytesServed / MiB).toFixed(1)} MiB of ${FILE_COUNT * FILE_BYTES / MiB}`);
  expect(registry.bytesServed).toBeLessThan(1e9 / 10);

  // A read waits out a short outage, and then has the right bytes.
  let refusals = 4;
  registry.intercept = (_request, pass) => refusals-- > 0 ? new Response(null, { status: 503 }) : pass();
  const digest = createHash("md5").update(noise(FILE_BYTES, 200)).digest("hex");
  expect(await stdout(sandbox, "md5sum </data/200")).toBe(`${digest}  -`);
  expect(refusals).toBeLessThan(0);
}, 600_000);

test("a pushed snapshot has the files that were only in its memory, and its variables", async () => {
  const source = await Sandbox.create("base", { envs: { KEPT: "yes" } });
  await source.files.write("/home/user/unsynced", "in memory");
  const { snapshotId } = await source.createSnapshot();
  const image = `${registry.host}/pushed:v1`;
  const pushed = await server.request("POST", `/templates/${encodeURIComponent(snapshotId)}/push`, { image });
  expect(pushed.body).toEqual({ image, digest: expect.stringMatching(/^sha256:/) });
  const sandbox = await create(`${registry.host}/pushed@${pushed.body.digest}`);
  expect(await stdout(sandbox, "echo $(whoami) $KEPT $(cat unsynced)")).toBe("user yes in memory");
}, 600_000);
