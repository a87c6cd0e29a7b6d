/**
 * Deploys to a fresh Debian host under systemd, in the lab: `npm run soak:deploy`.
 * This half makes the host and three releases. scenario.ts runs inside.
 */
import { packRelease } from "../../../infra/deploy/release.ts";
import { runInLab } from "../../../infra/lab/lab.ts";
import { Cache, cacheDirFromEnv } from "../../../vmm/assets/cache.ts";
import { SERVING_PACKAGES } from "../../../vmm/assets/packages.ts";
import { findRelease } from "../../../vmm/hypervisor/firecracker/releases.ts";
import { packageFile } from "../../../vmm/sys/package-files.ts";
import { run } from "../../../vmm/sys/run.ts";
import { debianArchive } from "./debian-archive.ts";

// The lab has no network, so the host has the packages and the cache already. It has no Node.
const HOST_PACKAGES = [...Object.keys(SERVING_PACKAGES), "systemd", "dbus", "udev", "sudo", "openssh-server", "procps"];
const CONFIGURE_HOST = `
pg_dropcluster $(ls /etc/postgresql) main
useradd --create-home deployer && echo 'deployer ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/deployer
`;

const cache = new Cache(cacheDirFromEnv(), console.error);
const hostArchive = await debianArchive(cache, "deploy-host", HOST_PACKAGES, CONFIGURE_HOST);

await using undo = new AsyncDisposableStack();
const root = undo.adopt(await Deno.makeTempDir({ dir: cache.dir, prefix: ".soak-" }), async (dir) => {
  await run(["rm", "-rf", dir]);
}) + "/root";
await run(["mkdir", "-p", `${root}/srv/checkout`, `${root}/var/cache/brood`]);
await run(["tar", "-xf", hostArchive, "-C", root]);
await run([
  "sh",
  "-c",
  `cp -al "$0"/kernel-cloud* "$0"/initramfs* "$0"/tools* "$0"/template* "$1"`,
  cache.dir,
  `${root}/var/cache/brood`,
]);
const firecracker = await findRelease({ cacheDir: cache.dir }).catch(() => undefined);
if (firecracker) await run(["cp", firecracker.firecrackerPath, firecracker.jailerPath, `${root}/usr/local/bin`]);

const checkout = `${root}/srv/checkout`;
const name = await packRelease(`${root}/srv/first.tar`);
await run(["tar", "-xf", `${root}/srv/first.tar`, "-C", checkout]);
await packVariant("second", "vmm/storage/daemon/main.ts", "// A change that makes the daemon restart too.\n");
await packVariant("broken", "cli/serve.ts", "throw new Error('this release is broken');\n");
await run(["cp", "--parents", "test/soak/deploy/scenario.ts", checkout], { cwd: packageFile("") });

Deno.exitCode = await runInLab({
  command: [
    ["env", "-i", "HOME=/root", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "NO_COLOR=1"],
    ["/srv/checkout/node_modules/@deno/linux-x64-glibc/deno", "run", "--allow-all"],
    ["--config", "/srv/checkout/deno.json", "/srv/checkout/test/soak/deploy/scenario.ts"],
    firecracker ? "BROOD_FIRECRACKER=/usr/local/bin/firecracker" : "BROOD_HYPERVISOR=qemu",
  ].flat(),
  cacheDir: cache.dir,
  rootDir: root,
  systemd: true,
  timeoutMinutes: 60,
});

async function packVariant(variant, path, addition) {
  const source = await Deno.readTextFile(`${checkout}/${path}`);
  await Deno.writeTextFile(`${checkout}/${path}`, source + addition);
  await Deno.writeTextFile(`${checkout}/RELEASE`, `${name}-${variant}`);
  await run(["tar", "-cf", `${root}/srv/${variant}.tar`, "-C", checkout, "."]);
  await Deno.writeTextFile(`${checkout}/${path}`, source);
}
