/** Builds a Dockerfile's image with BuildKit, in a VM whose disk is the team's cache from one build to the next. */
import * as vmm from "../../vmm/index.ts";
import { type Chunks, limited } from "../../vmm/sys/bytes.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { runToSuccess } from "../templates/capture.ts";
import { BUSYBOX } from "../templates/ready-checks.ts";
import { deliverUpload, startBuildMachine } from "./build-vm.ts";
import { BuildCache, cacheKey } from "./cache.ts";
import type { BuildJob } from "./job.ts";

export interface DockerfileRequest {
  dockerfile: string;
  /** Names the upload that is the build's context. */
  filesHash?: string;
  dockerignore?: string;
  target?: string;
  buildArgs?: Record<string, string>;
  secrets?: Record<string, string>;
  /** By the registry's host. */
  registryLogins?: Record<string, vmm.Credentials>;
}

export interface BuilderOptions {
  shape: vmm.Shape;
  force: boolean;
}

const MIN_BUILDER_MEMORY_MIB = 2048;
const CONTEXT_ARCHIVE = "/context.tar";
const IMAGE_ARCHIVE = "/image.tar";
/** In memory, and so not in the cache. */
const INPUTS = "/dev/shm";
const IMAGE_NAME = "brood-build";

const DAEMON_SETTINGS = {
  "bridge": "none",
  "iptables": false,
  "insecure-registries": [vmm.HOST_SERVICE_ADDRESS],
  "builder": { gc: { enabled: true, defaultKeepStorage: "20GB" } },
};

/** Sends every pull to the relay. Neither pattern matches the relay's own address, whose port has one digit. */
const SOURCE_POLICY = {
  rules: [
    ["([^/:]+)/(.+)", "${1}/${2}"],
    ["([^/:]+):(\\d\\d+)/(.+)", `\${1}${vmm.RELAY_PORT_SEPARATOR}\${2}/\${3}`],
  ].map(([from, to]) => ({
    action: "CONVERT",
    selector: { identifier: `^docker-image://${from}$`, match_type: "REGEX" },
    updates: { identifier: `docker-image://${vmm.HOST_SERVICE_ADDRESS}/${to}` },
  })),
};

/** Takes the context's directory, then the options of `docker buildx build`. */
const BUILD_SCRIPT = `
set -eu
context=$1
shift
${BUSYBOX} mount -t tmpfs tmpfs /run
fail() { tail /run/daemons.log; exit 1; }
serve() { # socket, command
  env -i PATH="$PATH" "\${@:2}" >>/run/daemons.log 2>&1 &
  until [ -S "$1" ]; do
    kill -0 $! || fail
    sleep 0.1
  done
}
trap 'rm -rf "$context" ${CONTEXT_ARCHIVE}' EXIT
mkdir "$context"
[ ! -e ${CONTEXT_ARCHIVE} ] || tar -xpf ${CONTEXT_ARCHIVE} --no-same-owner -C "$context"
# dockerd would give a containerd of its own only 15 seconds to start, which a busy host can exceed.
containerd=/run/containerd/containerd.sock
serve $containerd containerd
serve /run/docker.sock dockerd --containerd $containerd --config-file ${INPUTS}/daemon.json
docker image rm --force ${IMAGE_NAME} >>/run/daemons.log 2>&1 || fail
export EXPERIMENTAL_BUILDKIT_SOURCE_POLICY=${INPUTS}/policy.json
docker buildx build --progress=plain --network=host --pull --file ${INPUTS}/Dockerfile --tag ${IMAGE_NAME} "$@" "$context"
`;

/** Gives `receive` the image, as `docker save` writes it. */
export async function buildImage(
  job: BuildJob,
  request: DockerfileRequest,
  { shape, force }: BuilderOptions,
  receive: (archive: Chunks) => Promise<void>,
): Promise<void> {
  const { parts, teamId, hold, signal, log } = job;
  const asset = await parts.templates.builtIns.disks.ensure(vmm.BUILDER, (line) => log.write(line));
  const emptyDisk = await parts.host.layers.import(asset, hold);
  // It belongs to no template, so that it outlasts any.
  const cache = new BuildCache(parts, { teamId, templateId: null }, hold, signal);
  const key = cacheKey("builder", emptyDisk.layers);
  const memoryMiB = Math.max(shape.memoryMiB, MIN_BUILDER_MEMORY_MIB);
  const fresh = vmm.imageManifest({ ...shape, memoryMiB }, emptyDisk, { user: "root", env: {} });
  const disk = (await cache.find(key))?.manifest.disk ?? fresh.disk;

  using relay = new vmm.RegistryRelay(
    (image) => vmm.pullAddress(parts.registries, image, loginFor(image.registry, request)),
    (message) => log.output().write(`${message}\n`),
  );
  await using machine = await startBuildMachine(job, { ...fresh, disk }, vmm.OPEN_EGRESS);
  vmm.serveToGuest(machine, relay.fetch);
  await deliverInputs(job, machine, request);
  const run = (command: string[], env?: Record<string, string>): Promise<void> =>
    runToSuccess(machine, { command, env, user: "root", signal }, log);
  const keepCache = async (): Promise<void> => {
    using capture = await machine.capture({ memory: false, needsFlush: true, tenant: teamId });
    await cache.keep(key, capture.manifest);
  };

  await run(...buildCommand(request, force)).catch(async (error) => {
    // The steps before the one that failed need not be run again.
    if (!signal.aborted) await keepCache().catch(() => {});
    throw error;
  });
  await keepCache();
  await run(["docker", "save", "--output", IMAGE_ARCHIVE, IMAGE_NAME]);
  await receive(limited(await vmm.readInGuest(machine, IMAGE_ARCHIVE, signal), emptyDisk.sizeBytes, "The image"));
}

function loginFor(registry: string, { registryLogins = {} }: DockerfileRequest): vmm.Credentials | undefined {
  return Object.entries(registryLogins).find(([host]) => vmm.canonicalRegistry(host) === registry)?.[1];
}

async function deliverInputs(job: BuildJob, machine: vmm.Machine, request: DockerfileRequest): Promise<void> {
  const files = {
    "Dockerfile": request.dockerfile,
    "Dockerfile.dockerignore": request.dockerignore,
    "daemon.json": JSON.stringify(DAEMON_SETTINGS),
    "policy.json": JSON.stringify(SOURCE_POLICY),
  };
  for (const [name, text] of Object.entries(files)) {
    if (text !== undefined) await vmm.writeInGuest(machine, `${INPUTS}/${name}`, new Blob([text]).stream(), job.signal);
  }
  if (request.filesHash) await deliverUpload(job, machine, request.filesHash, CONTEXT_ARCHIVE);
}

/** Secrets travel as variables, which are never on the disk. */
function buildCommand(request: DockerfileRequest, force: boolean): [string[], Record<string, string>] {
  const secrets = Object.entries(request.secrets ?? {}).map(([id, value], at) => ({ id, value, name: `SECRET_${at}` }));
  const options = [
    ...force ? ["--no-cache"] : [],
    ...request.target ? [`--target=${request.target}`] : [],
    ...Object.entries(request.buildArgs ?? {}).map(([name, value]) => `--build-arg=${name}=${value}`),
    ...secrets.map(({ id, name }) => `--secret=id=${id},env=${name}`),
  ];
  // In a directory that it has seen before, BuildKit takes a file of the same size and time for the same file.
  const contextDir = `/context-${randomId()}`;
  const env = Object.fromEntries(secrets.map(({ name, value }) => [name, value]));
  return [["bash", "-c", BUILD_SCRIPT, "build", contextDir, ...options], env];
}
