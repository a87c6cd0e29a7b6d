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

export const TESTING_PACKAGES: SystemPackages = {
  "attr": "getfattr",
  "busybox-static": "/bin/busybox",
  "cpio": "cpio",
  "curl": "curl",
  "docker-registry": "docker-registry",
  "git": "git",
  "iptables": "iptables",
  "musl": "/lib/ld-musl-x86_64.so.1",
  "openssl": "openssl",
  "procps": "ps",
  "python3-venv": "/usr/lib/python3*/ensurepip",
  "umoci": "umoci",
  "util-linux-extra": "fincore",
  "xz-utils": "xz",
  "zstd": "zstd",
};

/** Packages that would start a service of the same name. Brood and its tests start their own. */
export const UNWANTED_SERVICES: readonly string[] = ["docker-registry"];

/** For tests: virtual environments, each with its requirements from PyPI. */
export const PYTHON_ENVIRONMENTS = {
  "newest-sdk": ["e2b==2.68.0", "e2b-code-interpreter==2.11.15"],
  "old-sdk": ["e2b==2.45.1"],
  "client-generator": ["openapi-python-client==0.29.1"],
} as const;

/** For tests: programs, each with the conda-forge package that has it. */
export const CONDA_PROGRAMS = {
  "docker-compose": "docker-compose=5.5.1",
  "etcd": "etcd=3.4.16",
  "kube-apiserver": "kubernetes-server=1.34.3",
  "kubectl": "kubernetes-client=1.34.3",
  "weed": "seaweedfs=4.18",
} as const;
