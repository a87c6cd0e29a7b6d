/** What set-up installs on the host. To add something, add a line. */

/** Debian or Ubuntu packages, each with a program on PATH, or a file pattern, that shows it to be there already. */
export type SystemPackages = Readonly<Record<string, string>>;

export const SERVING_PACKAGES: SystemPackages = {
  "ca-certificates": "/etc/ssl/certs/*",
  "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.*",
  "e2fsprogs": "mke2fs",
  "iproute2": "ip",
  "kmod": "depmod",
  "liblz4-1": "/usr/lib*/{.,*}/liblz4.so.1",
  "libzstd1": "/usr/lib*/{.,*}/libzstd.so.1",
  "mmdebstrap": "mmdebstrap",
  "mount": "mount",
  "nftables": "nft",
  "postgresql": "/usr/lib/postgresql/*/bin/initdb",
  "qemu-system-x86": "qemu-system-x86_64",
  "util-linux": "setpriv",
};

/** Packages that would start a service of the same name. Brood and its tests start their own. */
export const UNWANTED_SERVICES: readonly string[] = ["docker-registry", "pgbouncer", "prometheus"];
