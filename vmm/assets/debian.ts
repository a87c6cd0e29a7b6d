import { run } from "../sys/run.ts";
import { aptProxyVariables } from "./apt-proxy.ts";
import type { Progress } from "./cache.ts";
import { runLogged } from "./run-logged.ts";

/** Debian 13, whose kernel is 6.12. Guests come from it whatever the host runs. */
export const DEBIAN_SUITE = "trixie";

/** Named outright: an Ubuntu host does not trust it by default, and mmdebstrap only notices that if it has gpg. */
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

const DPKG_OPTIONS = [
  "path-exclude=/usr/share/man/*",
  "path-exclude=/usr/share/info/*",
  "path-exclude=/usr/share/locale/*/LC_MESSAGES/*",
  "path-exclude=/usr/share/doc/*",
  "path-include=/usr/share/doc/*/copyright",
];

export interface DebianRoot {
  /** `extract` only unpacks the packages and what they depend on. `apt` installs them in a minimal system. */
  variant: "extract" | "apt";
  packages: readonly string[];
  /** A shell script, run as root inside the new system. */
  configure?: string;
}

/** Fills `rootDir` from Debian's archive, whose signatures apt checks. */
export async function bootstrapDebian(root: DebianRoot, rootDir: string, progress: Progress): Promise<void> {
  const command = [
    "mmdebstrap",
    "--verbose",
    "--architectures=amd64",
    `--keyring=${KEYRING}`,
    `--variant=${root.variant}`,
    `--include=${root.packages.join(",")}`,
    ...DPKG_OPTIONS.map((option) => `--dpkgopt=${option}`),
    ...(await hostProxyOptions()).map((option) => `--aptopt=${option}`),
    // The host's proxy is of no use in a guest, and may hold a password.
    `--customize-hook=rm -f "$1/etc/apt/apt.conf.d/99mmdebstrap"`,
    ...root.configure ? [`--customize-hook=chroot "$1" sh -euc "$CONFIGURE"`] : [],
    DEBIAN_SUITE,
    rootDir,
  ];
  const env = { ...aptProxyVariables(), CONFIGURE: root.configure ?? "", TMPDIR: "/tmp" };
  await runLogged([...await confinement(), ...command], packageCounter(progress), env);
}

/** Ties mmdebstrap's mounts and children to this process's life, where namespaces are allowed. */
async function confinement(): Promise<string[]> {
  const unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const prefix = ["setpriv", "--pdeathsig=KILL", ...unshare];
  return await run([...prefix, "true"]).then(() => prefix, () => []);
}

async function hostProxyOptions(): Promise<string[]> {
  const dump = await run(["apt-config", "dump", "--no-empty", "Acquire"]).catch(() => "");
  return dump.split("\n").filter((line) => /^Acquire::https?::Proxy/i.test(line));
}

/** Boils apt's and dpkg's output down to a line for every 50 packages. */
function packageCounter(progress: Progress): (line: string) => void {
  const verbs = [["Get:", "downloaded"], ["Unpacking ", "unpacked"], ["Setting up ", "configured"]];
  const counts = verbs.map(() => 0);
  return (line) => {
    const index = verbs.findIndex(([prefix]) => line.startsWith(prefix));
    if (index >= 0 && ++counts[index] % 50 === 0) progress(`${counts[index]} packages ${verbs[index][1]}`);
  };
}
