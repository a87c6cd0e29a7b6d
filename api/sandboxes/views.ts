/** A sandbox as the API shows it. */
import { ENVD_VERSION } from "../../envd/wire.ts";
import type { Schemas } from "../../openapi/client.ts";
import type { SandboxRow } from "../db/schema/index.ts";

function naming(
  row: SandboxRow,
): Pick<Schemas["Sandbox"], "sandboxID" | "templateID" | "alias" | "clientID" | "envdVersion"> {
  const { id, templateId, alias, nodeId } = row;
  return {
    sandboxID: id,
    templateID: templateId,
    alias: alias ?? undefined,
    clientID: nodeId,
    envdVersion: ENVD_VERSION,
  };
}

/** Without `domain`, an SDK would send this sandbox's traffic and token to E2B's cloud. */
export function connectionView(row: SandboxRow, domain: string): Schemas["Sandbox"] {
  return {
    ...naming(row),
    domain,
    envdAccessToken: row.accessToken ?? undefined,
    trafficAccessToken: row.trafficAccessToken,
  };
}

/** `uploadedAt` is that of its snapshot. */
export function listedView(row: SandboxRow, uploadedAt?: Date | null): Schemas["ListedSandbox"] {
  return {
    ...naming(row),
    state: row.state === "paused" ? "paused" : "running",
    startedAt: row.startedAt.toISOString(),
    endAt: row.endAt.toISOString(),
    cpuCount: row.cpuCount,
    memoryMB: row.memoryMb,
    diskSizeMB: row.diskSizeMb,
    metadata: row.metadata,
    // A paused sandbox is kept until it is killed.
    pausedRetentionSeconds: null,
    expiresAt: null,
    parentSandboxID: row.parentId ?? undefined,
    nodeID: row.nodeId,
    uploaded: row.state === "paused" ? !!uploadedAt : undefined,
  };
}

export function detailView(row: SandboxRow, domain: string, uploadedAt?: Date | null): Schemas["SandboxDetail"] {
  const { allowInternetAccess = null, allowPublicTraffic = true, ...network } = row.network;
  return {
    ...listedView(row, uploadedAt),
    domain,
    envdAccessToken: row.accessToken ?? undefined,
    allowInternetAccess,
    network: { ...network, allowPublicTraffic },
    lifecycle: { onTimeout: row.onTimeout === "kill" ? "kill" : "pause", autoResume: row.autoResume },
    pauseMode: row.pauseMode ?? undefined,
  };
}
