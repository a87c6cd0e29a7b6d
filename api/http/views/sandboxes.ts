/** A sandbox as the API shows it. */
import type { Schemas } from "../../../openapi/client.ts";
import { ENVD_VERSION } from "../../../vmm/index.ts";
import type { SandboxRow } from "../../db/schema/index.ts";
import type { Listed } from "../../sandboxes/queries.ts";

type Naming = Pick<Schemas["Sandbox"], "sandboxID" | "templateID" | "alias" | "clientID" | "envdVersion">;

function naming({ id: sandboxID, templateId: templateID, alias, nodeId }: SandboxRow): Naming {
  return { sandboxID, templateID, alias: alias ?? undefined, clientID: nodeId, envdVersion: ENVD_VERSION };
}

/** Without `domain`, an SDK would send this sandbox's traffic and token to E2B's cloud. */
export function connectionView(row: SandboxRow, domain: string): Schemas["Sandbox"] {
  const { accessToken, trafficAccessToken } = row;
  return { ...naming(row), domain, envdAccessToken: accessToken ?? undefined, trafficAccessToken };
}

export function listedView({ row, uploadedAt }: Listed): Schemas["ListedSandbox"] {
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

export function detailView({ row, uploadedAt }: Listed, domain: string): Schemas["SandboxDetail"] {
  const { allowInternetAccess = null, allowPublicTraffic = true, ...network } = row.network;
  return {
    ...listedView({ row, uploadedAt }),
    domain,
    envdAccessToken: row.accessToken ?? undefined,
    allowInternetAccess,
    network: { ...network, allowPublicTraffic },
    lifecycle: { onTimeout: row.onTimeout === "kill" ? "kill" : "pause", autoResume: row.autoResume },
    pauseMode: row.pauseMode ?? undefined,
  };
}
