/** Every setting of the server. After a change, `npm run generate` renews the table in docs/settings.md. */
import { DEFAULT_CACHE_DIR } from "../vmm/sys/package-files.ts";
import { parseMirror, parseRegistryUrl } from "../vmm/sys/registry-url.ts";
import { DEFAULT_DATA_DIR } from "./connection.ts";
import * as kind from "./setting-values.ts";

export interface Setting<Value = unknown> {
  /** The environment variable. The flag is named after it: `BROOD_DATA_DIR` is `--data-dir`. */
  name: string;
  parse: kind.Parser<Value>;
  /** As a user would write it. Without one, the value may be undefined. */
  default?: string;
  /** Can also be read from the file that `<name>_FILE` names. */
  isSecret?: boolean;
  help: string;
}

export const SETTINGS = {
  listen: {
    name: "BROOD_LISTEN",
    parse: kind.address,
    default: "127.0.0.1:8080",
    help: "Where the API and the proxy listen. `:8080` is every interface",
  },
  dataDir: {
    name: "BROOD_DATA_DIR",
    parse: kind.path,
    default: DEFAULT_DATA_DIR,
    help: "Holds layers, the private database and the key",
  },
  cacheDir: {
    name: "BROOD_CACHE_DIR",
    parse: kind.path,
    default: DEFAULT_CACHE_DIR,
    help: "Holds the guest kernel and the built-in templates' disks",
  },
  apiKey: {
    name: "BROOD_API_KEY",
    parse: kind.secret,
    isSecret: true,
    help: "The operator's key. Without it, one is generated and kept",
  },
  databaseUrl: {
    name: "DATABASE_URL",
    parse: kind.urlOf("postgres", "postgresql"),
    isSecret: true,
    help: "A PostgreSQL database to use. Without it, a private server is started",
  },
  domain: {
    name: "BROOD_DOMAIN",
    parse: kind.domain,
    help: "Sandboxes are reached at `<port>-<id>.<domain>`. Without it, `brood.localhost` with the port",
  },
  tlsCert: {
    name: "BROOD_TLS_CERT",
    parse: kind.path,
    help: "A PEM certificate chain for `*.<domain>`. With it, the server speaks HTTPS only",
  },
  tlsKey: {
    name: "BROOD_TLS_KEY",
    parse: kind.path,
    help: "The certificate's PEM key",
  },
  logLevel: {
    name: "BROOD_LOG_LEVEL",
    parse: kind.oneOf("trace", "debug", "info", "warn", "error", "silent"),
    default: "info",
    help: "`trace`, `debug`, `info`, `warn`, `error` or `silent`",
  },

  hypervisor: {
    name: "BROOD_HYPERVISOR",
    parse: kind.oneOf("auto", "firecracker", "qemu"),
    default: "auto",
    help: "`firecracker`, `qemu`, or `auto` for Firecracker where hardware KVM works",
  },
  firecracker: {
    name: "BROOD_FIRECRACKER",
    parse: kind.path,
    help: "The Firecracker binary, with `jailer` beside it. Without it, the one in the cache, else on PATH",
  },
  guestTimeoutMs: {
    name: "BROOD_GUEST_TIMEOUT",
    parse: kind.duration,
    default: "60s",
    help: "How long a guest may take to answer the host",
  },
  spareVms: {
    name: "BROOD_SPARE_VMS",
    parse: kind.count,
    default: "16",
    help: "Hypervisor processes started ahead of need",
  },
  readyPoolBytes: {
    name: "BROOD_READY_POOL_MEMORY",
    parse: kind.size,
    default: "1GiB",
    help: "Memory for sandboxes restored ahead of need, of the templates in use. 0 leaves only `BROOD_READY_POOL`'s",
  },
  preparedTemplates: {
    name: "BROOD_PREPARED_TEMPLATES",
    parse: kind.listOf(kind.oneOf("base", "code-interpreter-v1", "docker", "desktop")),
    default: "code-interpreter-v1",
    help: "Built-in templates to make in the background after a start. The others are made when first asked for",
  },
  readyPool: {
    name: "BROOD_READY_POOL",
    parse: kind.mapOf(kind.count),
    default: "",
    help: "Sandboxes kept restored whatever the demand, by template: `base=4,other=2`",
  },

  memoryOvercommit: {
    name: "BROOD_MEMORY_OVERCOMMIT",
    parse: kind.ratio,
    default: "4",
    help: "The sandboxes' memory may add up to this many times the host's",
  },
  cpuOvercommit: {
    name: "BROOD_CPU_OVERCOMMIT",
    parse: kind.ratio,
    default: "64",
    help: "Virtual CPUs allowed for each of the host's",
  },
  queueLength: {
    name: "BROOD_QUEUE_LENGTH",
    parse: kind.count,
    default: "1024",
    help: "Sandboxes that may wait to start. Beyond that, the answer is 429",
  },
  queueWaitMs: {
    name: "BROOD_QUEUE_WAIT",
    parse: kind.duration,
    default: "30s",
    help: "How long a sandbox waits for room on a full host",
  },
  idleTimeoutMs: {
    name: "BROOD_IDLE_TIMEOUT",
    parse: kind.durationOrNever,
    default: "never",
    help: "How long a new sandbox may be idle before it sleeps, unless its create says otherwise",
  },
  pausedRetentionMs: {
    name: "BROOD_PAUSED_RETENTION",
    parse: kind.durationOrNever,
    default: "never",
    help: "When a new sandbox ends if it stays paused, unless its create says otherwise",
  },
  maxPausedRetentionMs: {
    name: "BROOD_MAX_PAUSED_RETENTION",
    parse: kind.durationOrNever,
    default: "never",
    help: "The longest such time that a client may ask for",
  },
  eventRetentionMs: {
    name: "BROOD_EVENT_RETENTION",
    parse: kind.duration,
    default: "7d",
    help: "How long events and webhooks' deliveries are kept",
  },

  diskTransport: {
    name: "BROOD_DISK_TRANSPORT",
    parse: kind.oneOf("auto", "ublk", "fuse"),
    default: "auto",
    help: "`ublk`, `fuse`, or `auto` for ublk where the kernel has it",
  },
  diskReserveBytes: {
    name: "BROOD_DISK_RESERVE",
    parse: kind.size,
    default: "1GiB",
    help: "Disk space that sandboxes may not use, so that the database always can",
  },
  volumeBytes: {
    name: "BROOD_VOLUME_SIZE",
    parse: kind.size,
    default: "10GiB",
    help: "The size of a shared volume that asks for none. In the data directory it takes all that at once",
  },
  volumesDir: {
    name: "BROOD_VOLUMES_DIR",
    parse: kind.path,
    help: "Storage that all nodes share, for new shared volumes. Without it, each lives and dies with one node",
  },
  apiDefaults: {
    name: "BROOD_API_DEFAULTS",
    parse: kind.oneOf("e2b", "agentenv"),
    default: "e2b",
    help: "`e2b` or `agentenv`: whose behaviour applies where their APIs conflict",
  },
  bootArgumentPrefixes: {
    name: "BROOD_BOOT_ARG_PREFIXES",
    parse: kind.listOf(kind.text),
    default: "",
    help: "The words of a cold create's `extraBootArgs` that reach the kernel must start with one of these",
  },
  extensionUrl: {
    name: "BROOD_EXTENSION_URL",
    parse: kind.urlOf("http", "https"),
    help: "A service of yours that is called as each sandbox's VM starts and stops",
  },
  extensionTimeoutMs: {
    name: "BROOD_EXTENSION_TIMEOUT",
    parse: kind.duration,
    default: "5s",
    help: "How long that service may take to answer",
  },
  layerCacheBytes: {
    name: "BROOD_LAYER_CACHE",
    parse: kind.size,
    default: "20GiB",
    help: "Disk space for blocks fetched from registries and the object store",
  },
  snapshotCacheBytes: {
    name: "BROOD_SNAPSHOT_CACHE",
    parse: kind.size,
    default: "2GiB",
    help: "Memory for keeping the snapshots of templates warm",
  },
  diskBytesPerSecond: {
    name: "BROOD_DISK_RATE",
    parse: kind.rate,
    default: "0",
    help: "Each sandbox's disk throughput, such as `200MiB/s`. 0 is no limit",
  },
  diskOperationsPerSecond: {
    name: "BROOD_DISK_IOPS",
    parse: kind.count,
    default: "0",
    help: "Each sandbox's disk operations a second. 0 is no limit",
  },

  networkBytesPerSecond: {
    name: "BROOD_NETWORK_RATE",
    parse: kind.rate,
    default: "0",
    help: "Each sandbox's network throughput, such as `50MiB/s`, on Firecracker only. 0 is no limit",
  },
  sandboxCidr: {
    name: "BROOD_SANDBOX_CIDR",
    parse: kind.cidr,
    default: "198.19.0.0/16",
    help: "Addresses for the links between the host and its sandboxes",
  },
  deniedRanges: {
    name: "BROOD_DENIED_RANGES",
    parse: kind.listOf(kind.addressOrCidr),
    default: "",
    help: "What no sandbox, image pull or webhook may reach, besides the private and link-local ranges",
  },
  allowedRanges: {
    name: "BROOD_ALLOWED_RANGES",
    parse: kind.listOf(kind.addressOrCidr),
    default: "",
    help: "Exceptions to the denied ranges. To open the host's own services, name its address alone",
  },
  dnsServers: {
    name: "BROOD_DNS_SERVERS",
    parse: kind.listOf(kind.text),
    default: "",
    help: "The DNS servers that answer for sandboxes: `address` or `address:port`. Without it, the host's",
  },
  hiddenDomains: {
    name: "BROOD_HIDDEN_DOMAINS",
    parse: kind.listOf(kind.parentDomain),
    default: "",
    help: "Domains whose names sandboxes may not look up, such as `cluster.local`",
  },
  guestProxy: {
    name: "BROOD_GUEST_PROXY",
    parse: kind.webUrl,
    isSecret: true,
    help: "An HTTP proxy that takes sandboxes' connections to ports 80 and 443, by name",
  },
  guestNoProxy: {
    name: "BROOD_GUEST_NO_PROXY",
    parse: kind.listOf((text) => /^[\d./]+$/.test(text) ? kind.addressOrCidr(text) : kind.parentDomain(text)),
    default: "",
    help: "Domains and ranges that sandboxes reach without that proxy",
  },
  secretKeys: {
    name: "BROOD_SECRET_KEYS",
    parse: kind.listOf(kind.encryptionKey),
    isSecret: true,
    help: "Keys of 32 characters or more for secrets: the first encrypts, all decrypt. A cluster needs it for secrets",
  },
  issuerUrl: {
    name: "BROOD_ISSUER_URL",
    parse: kind.webUrl,
    help: "The API's URL as identity tokens name it. Without it, `https://api.<domain>`, or else the listener's",
  },

  allowedRegistries: {
    name: "BROOD_ALLOWED_REGISTRIES",
    parse: kind.listOf((text) => parseRegistryUrl(text).host),
    default: "",
    help: "The only registries that images may come from or go to. Without it, any",
  },
  privateRegistries: {
    name: "BROOD_PRIVATE_REGISTRIES",
    parse: kind.listOf(parseRegistryUrl),
    default: "",
    help: "Registries that may be at a denied address: `host:5000`, or `http://host:5000` without TLS",
  },
  registryMirrors: {
    name: "BROOD_REGISTRY_MIRRORS",
    parse: kind.listOf(parseMirror),
    default: "",
    help: "Where to pull from instead: `ghcr.io=https://mirror.example`, or a URL alone for Docker Hub",
  },
  registryAuthFile: {
    name: "BROOD_REGISTRY_AUTH_FILE",
    parse: kind.path,
    help: "Docker's `config.json` or podman's `auth.json`, whose credentials serve every team's pulls",
  },
  parallelBuilds: {
    name: "BROOD_PARALLEL_BUILDS",
    parse: kind.count,
    default: "8",
    help: "Builds that one team runs at once on a node. Further ones wait",
  },
  buildTimeoutMs: {
    name: "BROOD_BUILD_TIMEOUT",
    parse: kind.duration,
    default: "2h",
    help: "How long one build or push may take",
  },
  buildCacheLifeMs: {
    name: "BROOD_BUILD_CACHE_LIFE",
    parse: kind.duration,
    default: "168h",
    help: "How long unused image layers, build steps and uploads are kept",
  },
  maxUploadBytes: {
    name: "BROOD_BUILD_UPLOAD_LIMIT",
    parse: kind.size,
    default: "8GiB",
    help: "The largest archive for one COPY step",
  },

  s3Bucket: {
    name: "BROOD_S3_BUCKET",
    parse: kind.text,
    help: "The object store's bucket, or `bucket/prefix`. With `DATABASE_URL` it makes this server a cluster's node",
  },
  s3Endpoint: {
    name: "BROOD_S3_ENDPOINT",
    parse: kind.urlOf("https", "http"),
    help: "The object store's address. Without it, Amazon S3",
  },
  s3Region: { name: "BROOD_S3_REGION", parse: kind.text, default: "us-east-1", help: "The bucket's region" },
  s3Addressing: {
    name: "BROOD_S3_ADDRESSING",
    parse: kind.oneOf("path", "virtual-host"),
    help: "Where the bucket's name goes: `path` or `virtual-host`. Without it, the path unless the store is Amazon S3",
  },
  s3UsesRole: {
    name: "BROOD_S3_USE_ROLE",
    parse: kind.yesOrNo,
    default: "false",
    help: "Whether to take credentials from the pod's or the machine's AWS role, in place of keys",
  },
  s3AccessKeyId: { name: "BROOD_S3_ACCESS_KEY_ID", parse: kind.secret, help: "Who Brood is to the object store" },
  s3SecretAccessKey: {
    name: "BROOD_S3_SECRET_ACCESS_KEY",
    parse: kind.secret,
    isSecret: true,
    help: "That identity's secret",
  },
  s3SessionToken: {
    name: "BROOD_S3_SESSION_TOKEN",
    parse: kind.secret,
    isSecret: true,
    help: "The token that goes with temporary keys",
  },
  localLayersBytes: {
    name: "BROOD_LOCAL_LAYERS",
    parse: kind.size,
    help: "Uploaded layers leave the disk while all layers take more. Without it, only when under 15% of it is free",
  },
  nodeUrl: {
    name: "BROOD_NODE_URL",
    parse: kind.urlOf("http", "https"),
    help: "Where the other nodes reach this one. Without it, the address that it listens on",
  },
  leaseMs: {
    name: "BROOD_LEASE",
    parse: kind.duration,
    default: "30s",
    help: "A node cut off from the database freezes its sandboxes within this time, and loses them after twice as long",
  },
  drainOnStop: {
    name: "BROOD_DRAIN_ON_STOP",
    parse: kind.yesOrNo,
    default: "false",
    help: "Whether a node that is stopped moves its running sandboxes to the others, rather than just pause them",
  },
} satisfies Record<string, Setting>;

type Table = typeof SETTINGS;

export type Settings = {
  [Key in keyof Table]: ReturnType<Table[Key]["parse"]> | (Table[Key] extends { default: string } ? never : undefined);
};
