/** A sandbox as the API shows it. */
import type { Schemas } from "../../../openapi/client.ts";
import { parseValue } from "../../../vmm/index.ts";
import type { SandboxNetwork, SandboxRow } from "../../db/schema/index.ts";
import { networkWarnings } from "../../sandboxes/network.ts";
import type { Listed } from "../../sandboxes/queries.ts";
import { deadlineOf, expiryOf, isAsleep, stateOf } from "../../sandboxes/states.ts";
import { DEFAULT_TAG } from "../../templates/names.ts";

function naming(
  row: SandboxRow,
): Pick<Schemas["Sandbox"], "sandboxID" | "templateID" | "alias" | "clientID" | "envdVersion"> {
  const { id, templateId, alias, nodeId } = row;
  return {
    sandboxID: id,
    templateID: templateId,
    alias: alias ?? undefined,
    clientID: nodeId,
    envdVersion: row.envdVersion,
  };
}

/** Without `domain`, an SDK would send this sandbox's traffic and token to E2B's cloud. */
export function connectionView(row: SandboxRow, domain: string): Schemas["Sandbox"] {
  const warnings = networkWarnings(row.network);
  return {
    ...naming(row),
    domain,
    envdAccessToken: row.accessToken ?? undefined,
    cpuCount: row.cpuCount,
    memoryMB: row.memoryMb,
    trafficAccessToken: row.trafficAccessToken,
    warnings: warnings.length > 0 ? warnings : undefined,
  };
}

export function listedView({ row, uploadedAt }: Listed): Schemas["ListedSandbox"] {
  return {
    ...naming(row),
    state: stateOf(row),
    startedAt: row.startedAt.toISOString(),
    endAt: deadlineOf(row).toISOString(),
    cpuCount: row.cpuCount,
    memoryMB: row.memoryMb,
    diskSizeMB: row.diskSizeMb,
    metadata: row.metadata,
    volumeMounts: row.volumeMounts.map(({ name, path, readOnly }) => ({ name, path, readOnly: readOnly || undefined })),
    maxCpuCount: row.maxCpuCount ?? undefined,
    maxMemoryMB: row.maxMemoryMb ?? undefined,
    pausedRetentionSeconds: row.retentionSeconds,
    expiresAt: expiryOf(row)?.toISOString() ?? null,
    teamID: row.teamId,
    idleTimeout: row.idleTimeoutSeconds ?? undefined,
    asleep: isAsleep(row) || undefined,
    termination: row.endReason ? terminationView(row) : undefined,
    parentSandboxID: row.parentId ?? undefined,
    nodeID: row.nodeId,
    uploaded: row.state === "paused" ? !!uploadedAt : undefined,
  };
}

export function detailView({ row, uploadedAt }: Listed, domain: string): Schemas["SandboxDetail"] {
  return {
    ...listedView({ row, uploadedAt }),
    domain,
    envdAccessToken: row.accessToken ?? undefined,
    allowInternetAccess: row.network.allowInternetAccess ?? null,
    network: networkView(row.network),
    lifecycle: { onTimeout: row.onTimeout === "kill" ? "kill" : "pause", autoResume: row.autoResume },
    pauseMode: stateOf(row) === "paused" ? row.pauseMode ?? undefined : undefined,
    reverted: row.revertedAt ? { at: row.revertedAt.toISOString(), to: row.savedAt!.toISOString() } : undefined,
  };
}

export function terminationView(
  { id, endReason, endDetail, endAt, lastStateId }: SandboxRow,
): Schemas["SandboxTermination"] {
  const snapshotID = lastStateId ? `${lastStateId}:${DEFAULT_TAG}` : undefined;
  return {
    sandboxID: id,
    reason: endReason!,
    detail: endDetail ?? undefined,
    snapshotID,
    endedAt: endAt.toISOString(),
  };
}

/** Without the proxy's password, and without the headers that have a random placeholder. */
function networkView(network: SandboxNetwork): Schemas["SandboxNetworkInForce"] {
  const { allowOut, denyOut, dnsServers, maskRequestHost, httpsPorts, exposeLocalhostPorts, egressProxy } = network;
  const shownHeaders = (headers: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(headers).filter(([, value]) => !parseValue(value).isConditional));
  const rules = Object.entries(network.rules ?? {}).map(([site, list]) => [
    site.toLowerCase(),
    list.map(({ transform }) => ({ transform: transform && { headers: shownHeaders(transform.headers) } })),
  ]);
  const { address, username, tls } = egressProxy ?? {};
  return {
    ...{ allowOut, denyOut, dnsServers, maskRequestHost, httpsPorts, exposeLocalhostPorts },
    allowPublicTraffic: network.allowPublicTraffic ?? true,
    rules: rules.length > 0 ? Object.fromEntries(rules) : undefined,
    egressProxy: address
      ? { address, username, tls: tls ? { enabled: tls.enabled, serverName: tls.serverName } : undefined }
      : undefined,
  };
}
