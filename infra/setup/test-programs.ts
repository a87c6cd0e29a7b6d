import type { Artifact, Cache, Progress } from "../../vmm/assets/cache.ts";
import type { SystemPackages } from "../../vmm/assets/packages.ts";
import { isPresent } from "../../vmm/assets/system-packages.ts";
import { run } from "../../vmm/sys/run.ts";
import { npmCache } from "../package/npm-cache.ts";

export const TESTING_PACKAGES: SystemPackages = {
  "attr": "getfattr",
  "busybox-static": "/bin/busybox",
  "chromium": "chromium",
  "cpio": "cpio",
  "curl": "curl",
  "docker-registry": "docker-registry",
  "git": "git",
  "iptables": "iptables",
  "musl": "/lib/ld-musl-x86_64.so.1",
  "openssh-client": "ssh",
  "openssl": "openssl",
  "pgbouncer": "pgbouncer",
  "procps": "ps",
  "prometheus": "promtool",
  "python3-venv": "/usr/lib/python3*/ensurepip",
  "rsync": "rsync",
  "umoci": "umoci",
  "util-linux-extra": "fincore",
  "xz-utils": "xz",
  "zstd": "zstd",
};

/** Virtual environments, each with its requirements from PyPI. */
export const PYTHON_ENVIRONMENTS = {
  "newest-sdk": ["e2b==2.68.0", "e2b-code-interpreter==2.11.15"],
  "desktop-sdk": ["e2b==2.68.0", "e2b-desktop==2.7.2"],
  "old-sdk": ["e2b==2.45.1"],
  "client-generator": ["openapi-python-client==0.29.1"],
} as const;

/** Programs, each with the conda-forge package that has it. */
export const CONDA_PROGRAMS = {
  "docker-compose": "docker-compose=5.5.1",
  "etcd": "etcd=3.4.16",
  "kube-apiserver": "kubernetes-server=1.34.3",
  "kubectl": "kubernetes-client=1.34.3",
  "weed": "seaweedfs=4.18",
} as const;

export type PythonEnvironment = keyof typeof PYTHON_ENVIRONMENTS;
type BuildPlaces = Parameters<Artifact["build"]>[0];
export type CondaProgram = keyof typeof CONDA_PROGRAMS;

/** Installs what only the tests need from PyPI, npm and conda-forge. */
export async function ensureTestPrograms(cache: Cache, progress: Progress): Promise<void> {
  const environments = Object.keys(PYTHON_ENVIRONMENTS) as PythonEnvironment[];
  for (const artifact of [...environments.map(pythonEnvironment), npmCache()]) await cache.ensure(artifact);
  const programs = Object.keys(CONDA_PROGRAMS) as CondaProgram[];
  if (isPresent("micromamba")) {
    for (const name of programs) await cache.ensure(condaEnvironment(name));
  } else {
    progress(`Tests that need ${programs.join(", ")} will be skipped. To run them, put micromamba on PATH.`);
  }
}

/** Use it as `bin/python -m MODULE`: the scripts in `bin` name the place where it was built. */
export function pythonEnvironment(name: PythonEnvironment): Artifact {
  const requirements = PYTHON_ENVIRONMENTS[name];
  return {
    name: `python-${name}`,
    description: `a Python environment with ${requirements.join(" ")}`,
    inputs: [requirements, Deno.realPathSync("/usr/bin/python3")],
    async build({ outDir }) {
      await run(["/usr/bin/python3", "-m", "venv", outDir]);
      await run([`${outDir}/bin/python`, "-m", "pip", "install", "--quiet", "--no-cache-dir", ...requirements]);
    },
  };
}

export function condaEnvironment(program: CondaProgram): Artifact {
  const spec = CONDA_PROGRAMS[program];
  return {
    name: `conda-${program}`,
    description: `${program} from conda-forge's ${spec}`,
    inputs: spec,
    build: (places) => createCondaEnvironment(places, [spec]),
  };
}

/** Harbor, the harness of Terminal-Bench, which needs a newer Python than many hosts have. */
export function harborEnvironment(): Artifact {
  const [python, harbor] = ["python=3.13", "harbor[e2b]==0.26.0"];
  return {
    name: "harbor",
    description: `a Python environment with ${harbor}`,
    inputs: [python, harbor],
    async build(places) {
      await createCondaEnvironment(places, [python, "pip"]);
      await run([`${places.outDir}/bin/python`, "-m", "pip", "install", "--quiet", "--no-cache-dir", harbor]);
    },
  };
}

async function createCondaEnvironment({ outDir, scratchDir, finalDir }: BuildPlaces, specs: string[]): Promise<void> {
  await Deno.remove(outDir);
  const places = ["--root-prefix", scratchDir, "--prefix", outDir, "--relocate-prefix", finalDir];
  await run(["micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge", ...places, ...specs]);
}
