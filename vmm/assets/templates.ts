import { CODE_INTERPRETER_PORT } from "../../envd/code-interpreter/protocol.ts";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import type { Artifact } from "./cache.ts";
import { bootstrapDebian, DEBIAN_SUITE, type DebianRoot } from "./debian.ts";
import { makeExt4, storeAsLayer } from "./disk.ts";
import type { BuiltInTemplate } from "./guest-assets.ts";

export const TEMPLATE_DISK_BYTES = 16 * 2 ** 30;

export interface TemplateRecipe extends Omit<BuiltInTemplate, "disk"> {
  root: DebianRoot;
}

const BASE_PACKAGES = [
  "ca-certificates",
  "curl",
  "git",
  "iproute2",
  "jq",
  "less",
  "mount",
  "netbase",
  "nodejs",
  "npm",
  "passwd",
  "procps",
  "python-is-python3",
  "python3",
  "python3-pip",
  "python3-venv",
  "sudo",
  "unzip",
  "xz-utils",
];

const CONFIGURE_BASE = String.raw`
# Every command starts a login shell, so the profile prints nothing, starts no process and leaves PATH alone.
cat > /etc/profile <<'END'
umask 022
if [ -n "$PS1" ] && [ -n "$BASH" ]; then . /etc/bash.bashrc; fi
for script in /etc/profile.d/*.sh; do
  if [ -r "$script" ]; then . "$script"; fi
done
unset script
END
rm -f /etc/skel/.bash_logout
cp /etc/skel/.profile /root/.profile

useradd --create-home --uid 1000 --user-group --groups sudo --shell /bin/bash user
chmod 755 /home/user
printf 'Defaults !fqdn\nuser ALL=(ALL:ALL) NOPASSWD: ALL\n' > /etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user

# As in E2B's base, "pip install" and "npm install -g" work as they are, for any user.
rm -f /usr/lib/python3*/EXTERNALLY-MANAGED
mkdir -p /code /usr/local/lib/node_modules
chmod -R a+rwX /code /usr/local

# These came from the host. Removed first, in case one is a link.
rm -f /etc/hostname /etc/resolv.conf
echo sandbox > /etc/hostname
: > /etc/resolv.conf
printf '127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n' > /etc/hosts
`;

const DATA_SCIENCE_PACKAGES = [
  // Chinese, Japanese and Korean in 5 MB, for charts.
  "fonts-wqy-microhei",
  "python3-ipykernel",
  "python3-matplotlib",
  "python3-openpyxl",
  "python3-pandas",
  "python3-requests",
  "python3-seaborn",
  "python3-sklearn",
];

// Otherwise matplotlib indexes the fonts on its first import, and says so in the user's output.
const INDEX_FONTS = "env -i HOME=/root python3 -c 'import matplotlib.font_manager'";

/** `base` first. */
export const TEMPLATES: readonly TemplateRecipe[] = [
  {
    name: "base",
    vcpus: 2,
    memoryMiB: 512,
    root: { variant: "apt", packages: BASE_PACKAGES, configure: CONFIGURE_BASE },
  },
  {
    name: "code-interpreter-v1",
    vcpus: 2,
    memoryMiB: 1024,
    startCommand: `${TOOLS_MOUNT}/code-interpreter/start`,
    readyCommand: `curl --silent --fail http://127.0.0.1:${CODE_INTERPRETER_PORT}/health`,
    root: {
      variant: "apt",
      packages: [...BASE_PACKAGES, ...DATA_SCIENCE_PACKAGES],
      configure: CONFIGURE_BASE + INDEX_FONTS,
    },
  },
];

export function templateDisk({ name, root }: TemplateRecipe): Artifact {
  return {
    name: `template-${name}`,
    description: `the ${name} template from Debian's packages (a few minutes, once)`,
    inputs: [DEBIAN_SUITE, root, TEMPLATE_DISK_BYTES],
    async build({ outDir, scratchDir, progress }) {
      await bootstrapDebian(root, `${scratchDir}/root`, (message) => progress(`${name}: ${message}`));
      progress(`${name}: writing the disk`);
      await makeExt4(`${scratchDir}/disk.raw`, `${scratchDir}/root`, TEMPLATE_DISK_BYTES, "writable");
      await storeAsLayer(`${scratchDir}/disk.raw`, outDir);
    },
  };
}
