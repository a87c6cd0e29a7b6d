import type { TemplateRecipe } from "./recipe.ts";

/** What every template that users see has. */
export const COMMON_PACKAGES = [
  "adduser",
  "bzip2",
  "ca-certificates",
  "curl",
  "file",
  "fuse3",
  "git",
  "gpg",
  "gpg-agent",
  "iproute2",
  "iptables",
  "iputils-ping",
  "jq",
  "kmod",
  "less",
  "make",
  "mount",
  "nano",
  "netbase",
  "nftables",
  "openssh-client",
  "passwd",
  "patch",
  "procps",
  "psmisc",
  "python-is-python3",
  "python3",
  "python3-pip",
  "python3-venv",
  "rsync",
  "socat",
  "sudo",
  "tmux",
  "unzip",
  "wget",
  "xz-utils",
  "zip",
];

export const BASE_PACKAGES = [...COMMON_PACKAGES, "nodejs", "npm"];

export const CONFIGURE_COMMON = String.raw`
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

# For what starts without envd: sudo -i, su and systemd's units.
echo LANG=C.UTF-8 > /etc/locale.conf
ln -sf ../locale.conf /etc/default/locale

# These came from the host. Removed first, in case one is a link.
rm -f /etc/hostname /etc/resolv.conf
echo sandbox > /etc/hostname
: > /etc/resolv.conf
printf '127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n' > /etc/hosts
`;

export const BASE: TemplateRecipe = {
  name: "base",
  vcpus: 2,
  memoryMiB: 512,
  // Loaded once, the NFS client is shared by all sandboxes, and none waits for it to mount a volume.
  setUp: () => ["modprobe", "nfsv3"],
  root: { variant: "apt", packages: BASE_PACKAGES, configure: CONFIGURE_COMMON },
};
