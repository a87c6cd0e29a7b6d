/**
 * Builds the Docker image with buildah and creates a sandbox through it under podman: `npm run soak:image`.
 * Both base images are stand-ins, bootstrapped here from Debian's archive.
 */
import { Cache, cacheDirFromEnv } from "../../../vmm/assets/cache.ts";
import { runLogged } from "../../../vmm/assets/run-logged.ts";
import { ensureSystemPackages } from "../../../vmm/assets/system-packages.ts";
import { entryCommand, packageFile } from "../../../vmm/sys/package-files.ts";
import { run } from "../../../vmm/sys/run.ts";
import { debianArchive } from "./debian-archive.ts";

await ensureSystemPackages({ buildah: "buildah", podman: "podman", runc: "runc" }, console.error);
const cache = new Cache(cacheDirFromEnv(), console.error);
const dir = await Deno.makeTempDir({ dir: "/var/tmp" });
const storage = [`--root=${dir}/images`, `--runroot=${dir}/run`];
// In a mount namespace of its own, buildah leaves no mount behind.
const buildah = (...args) => ["unshare", "--mount", "buildah", ...storage, ...args];

for (const [name, packages] of [["base-image", ["apt"]], ["node-image", ["npm", "ca-certificates"]]]) {
  const container = (await run(buildah("from", "scratch"))).trim();
  await run(buildah("add", container, await debianArchive(cache, name, packages), "/"));
  // The npm registry may be behind a proxy that only this host trusts.
  const certificates = "/etc/ssl/certs/ca-certificates.crt";
  if (name === "node-image") await run(buildah("copy", container, certificates, certificates));
  await run(buildah("commit", "--rm", container, `localhost/${name}`));
}
await runLogged(
  buildah(
    ...["build", "--format=docker", "--isolation=chroot", "--pull-never", "--tag=localhost/brood"],
    ...["--build-arg=BASE_IMAGE=localhost/base-image", "--build-arg=NODE_IMAGE=localhost/node-image"],
    "--build-arg=HYPERVISOR=qemu",
    ...[`--file=${packageFile("infra/docker/Dockerfile")}`, packageFile("")],
  ),
  (line) => line.includes("STEP") && console.error(line),
);
console.error(await run(buildah("images", "localhost/brood")));

const deno = entryCommand("main").slice(0, -1);
const args = [...deno, packageFile("test/soak/deploy/container.ts"), dir, ...storage];
Deno.exitCode = (await new Deno.Command(packageFile("test/isolate"), { args }).spawn().status).code;
if (Deno.exitCode === 0) await run(["rm", "-rf", "--one-file-system", dir]);
else console.error(`The image and the data directory are kept in ${dir}`);
