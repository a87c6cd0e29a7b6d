/**
 * Builds the Docker image with buildah, and runs it under podman and then under Docker Compose: `npm run soak:image`.
 * All other images are stand-ins, bootstrapped here from Debian's archive.
 */
import { Cache, cacheDirFromEnv } from "../../../vmm/assets/cache.ts";
import { runLogged } from "../../../vmm/assets/run-logged.ts";
import { ensureSystemPackages } from "../../../vmm/assets/system-packages.ts";
import { entryCommand, packageFile } from "../../../vmm/sys/package-files.ts";
import { run } from "../../../vmm/sys/run.ts";
import { debianArchive } from "./debian-archive.ts";
import { storageIn } from "./podman.ts";

/** Does what the official image does with the two variables that compose.yaml sets. */
const START_POSTGRES = `set -e
export PATH=/usr/lib/postgresql/17/bin:$PATH PGDATA=/var/lib/postgresql/data/17
install --directory --owner=postgres /var/lib/postgresql/data /run/postgresql
as_postgres="setpriv --reuid=postgres --regid=postgres --init-groups"
if [ ! -d $PGDATA ]; then
  echo "$POSTGRES_PASSWORD" >/tmp/password
  $as_postgres initdb --username="$POSTGRES_USER" --pwfile=/tmp/password --encoding=UTF8
  echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf
  echo "create database $POSTGRES_USER" | $as_postgres postgres --single postgres
fi
exec $as_postgres postgres -h '*'`;

const STAND_INS = {
  "base-image": ["apt"],
  "node-image": ["npm", "ca-certificates"],
  "postgres": ["postgresql-17"],
  "docker-host": ["docker.io", "docker-cli", "docker-compose"],
};

await ensureSystemPackages({ buildah: "buildah", podman: "podman", runc: "runc" }, console.error);
const cache = new Cache(cacheDirFromEnv(), console.error);
const dir = await Deno.makeTempDir({ dir: "/var/tmp" });
// In a mount namespace of its own, buildah leaves no mount behind.
const buildah = (...args) => ["unshare", "--mount", "buildah", ...storageIn(dir), ...args];

for (const [name, packages] of Object.entries(STAND_INS)) {
  const container = (await run(buildah("from", "scratch"))).trim();
  await run(buildah("add", container, await debianArchive(cache, name, packages), "/"));
  // The npm registry may be behind a proxy that only this host trusts.
  const certificates = "/etc/ssl/certs/ca-certificates.crt";
  if (name === "node-image") await run(buildah("copy", container, certificates, certificates));
  const start = [`--entrypoint=${JSON.stringify(["sh", "-c", START_POSTGRES])}`, "--stop-signal=SIGINT"];
  if (name === "postgres") await run(buildah("config", ...start, container));
  await run(buildah("commit", "--format=docker", "--rm", container, `localhost/${name}`));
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

for (const [name, tag] of [["brood", "brood:latest"], ["postgres", "postgres:17"]]) {
  await run(buildah("push", `localhost/${name}`, `docker-archive:${dir}/${name}.tar:docker.io/library/${tag}`));
}

for (const name of ["container", "compose"]) {
  const args = [...entryCommand("main").slice(0, -1), packageFile(`test/soak/deploy/${name}.ts`), dir];
  Deno.exitCode ||= (await new Deno.Command(packageFile("test/isolate"), { args }).spawn().status).code;
}
if (Deno.exitCode === 0) await run(["rm", "-rf", "--one-file-system", dir]);
else console.error(`The image and the data directory are kept in ${dir}`);
