import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { downloadFirecracker, FIRECRACKER_VERSION } from "../../vmm/assets/firecracker.ts";
import { findRelease } from "../../vmm/hypervisor/firecracker/releases.ts";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { run } from "../../vmm/sys/run.ts";
import { temporaryDir, writeRelease } from "./stand-ins.ts";

const SUFFIX = `-v${FIRECRACKER_VERSION}-x86_64`;
const ARCHIVE = `/v${FIRECRACKER_VERSION}/firecracker${SUFFIX}.tgz`;

/** A loopback server laid out as the makers' release page is. */
async function publishRelease() {
  const dir = await temporaryDir();
  await writeRelease(`${dir}/release${SUFFIX}`, FIRECRACKER_VERSION, { suffix: SUFFIX });
  await run(["tar", "-czf", "release.tgz", `release${SUFFIX}`], { cwd: dir });
  const archive = await Deno.readFile(`${dir}/release.tgz`);
  const files = { [ARCHIVE]: archive, [`${ARCHIVE}.sha256.txt`]: `${sha256(archive)}  firecracker${SUFFIX}.tgz\n` };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const file = files[new URL(request.url).pathname];
    return new Response(file, { status: file ? 200 : 404 });
  });
  onTestFinished(() => server.shutdown());
  return { files, url: `http://127.0.0.1:${server.addr.port}`, cacheDir: `${dir}/cache` };
}

test("a release that matches its checksum replaces the one downloaded before", async () => {
  const { url, cacheDir } = await publishRelease();
  await writeRelease(`${cacheDir}/firecracker`, "1.14.0");
  await downloadFirecracker(cacheDir, url);
  expect(await findRelease({ cacheDir })).toEqual({
    version: FIRECRACKER_VERSION,
    firecrackerPath: `${cacheDir}/firecracker/firecracker`,
    jailerPath: `${cacheDir}/firecracker/jailer`,
  });
});

test.for([
  ["is altered", (files) => files[ARCHIVE][4] ^= 1, /but its makers published/],
  ["has no checksum", (files) => delete files[`${ARCHIVE}.sha256.txt`], /answered 404.*BROOD_FIRECRACKER/],
  ["has a page for a checksum", (files) => files[`${ARCHIVE}.sha256.txt`] = "<html>", /holds no checksum/],
  ["is too large", (files) => files[ARCHIVE] = new Uint8Array(129 << 20), /over the limit/],
])("nothing is installed of a release that %s", async ([, spoil, message]) => {
  const { files, url, cacheDir } = await publishRelease();
  spoil(files);
  await expect(downloadFirecracker(cacheDir, url)).rejects.toThrow(message);
  expect(existsSync(`${cacheDir}/firecracker`)).toBe(false);
});
