/** What a server does beyond its own host: a bucket makes it upload, and a shared database with it makes a cluster. */
import type { UploadStore } from "../api/builds/uploads.ts";
import type { Cluster } from "../api/cluster/cluster.ts";
import { LoneServer } from "../api/cluster/lone-server.ts";
import { type ClusterOptions, SharedCluster } from "../api/cluster/shared-cluster.ts";
import { Publisher } from "../api/cluster/store/publisher.ts";
import { startStoreTasks } from "../api/cluster/store/tasks.ts";
import { uploadsInStore } from "../api/cluster/store/uploads.ts";
import type { ObjectStore, StoreOptions } from "../vmm/index.ts";
import { CliError } from "./errors.ts";
import type { Settings } from "./settings.ts";

const EVERY_INTERFACE = ["0.0.0.0", "::"];

export interface SharingPlan {
  store?: StoreOptions;
  /** Set for a node of a cluster. */
  nodeUrl?: string;
}

/** Checks that the settings fit together. `port` is the one that the server listens on. */
export function planSharing(settings: Settings, port: number): SharingPlan {
  const { s3Bucket, s3Endpoint: endpoint, s3Region: region, listen: { hostname } } = settings;
  const { s3AccessKeyId: accessKeyId, s3SecretAccessKey: secretAccessKey } = settings;
  const { s3SessionToken: sessionToken, s3UsesRole: usesRole, s3Addressing: addressing } = settings;
  const isCluster = s3Bucket !== undefined && settings.databaseUrl !== undefined;
  if (!isCluster && (settings.nodeUrl || settings.drainOnStop)) {
    const remedy = "Set DATABASE_URL and BROOD_S3_BUCKET.";
    throw new CliError("BROOD_NODE_URL and BROOD_DRAIN_ON_STOP are for a cluster", remedy);
  }
  if (s3Bucket === undefined) {
    if (endpoint || accessKeyId) throw new CliError("The object store has no bucket", "Set BROOD_S3_BUCKET.");
    return {};
  }
  if (usesRole && (accessKeyId || secretAccessKey || sessionToken)) {
    throw new CliError("The object store has both a role and keys", "Unset BROOD_S3_USE_ROLE, or the keys.");
  }
  if (!usesRole && !(accessKeyId && secretAccessKey)) {
    const remedy = "Set BROOD_S3_ACCESS_KEY_ID and BROOD_S3_SECRET_ACCESS_KEY, or BROOD_S3_USE_ROLE.";
    throw new CliError("The object store has no credentials", remedy);
  }
  const [bucket, ...folders] = s3Bucket.split("/").filter(Boolean);
  const prefix = folders.map((folder) => `${folder}/`).join("");
  const store = { endpoint, region, bucket, prefix, addressing, usesRole, accessKeyId, secretAccessKey, sessionToken };
  if (!isCluster) return { store };

  if (!settings.apiKey) throw new CliError("The nodes of a cluster need the same key", "Set BROOD_API_KEY on each.");
  if (settings.leaseMs < 1000) throw new CliError("BROOD_LEASE is too short", "It must be at least 1s.");
  if (!settings.nodeUrl && EVERY_INTERFACE.includes(hostname)) {
    throw new CliError("The other nodes do not know where to reach this one", "Set BROOD_NODE_URL.");
  }
  const nodeUrl = settings.nodeUrl ?? `http://${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
  if (!URL.canParse(nodeUrl)) throw new CliError("BROOD_NODE_URL is not a valid URL");
  return { store, nodeUrl: new URL(nodeUrl).origin };
}

/** Something that runs on without the server, unless it is stopped. */
export interface Lasting {
  detach(): unknown;
  stop(): unknown;
}

interface Sharing {
  cluster: Cluster;
  /** Where the nodes of a cluster keep the files of COPY steps. */
  uploads?: UploadStore;
  startUploading?(): Lasting;
}

export function share(
  parts: Omit<ClusterOptions, "publisher" | "url" | "leaseMs">,
  store: ObjectStore | undefined,
  { nodeUrl: url }: SharingPlan,
  { leaseMs, localLayersBytes = Infinity }: Settings,
): Sharing {
  const { host, nodeId, facts, log } = parts;
  if (!store) return { cluster: new LoneServer(host, nodeId, facts) };
  const storing = { ...parts, store, layers: host.layers };
  const publisher = new Publisher(storing);
  const cluster = url ? new SharedCluster({ ...parts, publisher, url, leaseMs }) : new LoneServer(host, nodeId, facts);

  function startUploading(): Lasting {
    const tasks = startStoreTasks({ ...storing, publisher }, cluster, localLayersBytes);
    async function detach(): Promise<void> {
      publisher.close();
      await tasks[Symbol.asyncDispose]();
    }
    const warn = (err: unknown): void => log.error({ err }, "Some snapshots are still only on this node's disk");
    return { detach, stop: () => publisher.flush().catch(warn).then(detach) };
  }
  return { cluster, uploads: url ? uploadsInStore(store) : undefined, startUploading };
}
