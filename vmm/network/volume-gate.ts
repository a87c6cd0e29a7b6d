import { once } from "node:events";
import { request } from "node:http";
import { request as requestOverTls } from "node:https";
import { connect, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { destroyingOnFailure, splice } from "../sys/sockets.ts";
import type { NetworkNamespace } from "./namespace.ts";
import { FIRST_VOLUME_PORT, VOLUME_GATE_PORT } from "./network.ts";
import { failEveryCall, onlyMountingCalls } from "./nfs-calls.ts";
import { originalDestinationOf } from "./original-destination.ts";
import { serveInSlot } from "./slot-server.ts";

const MAX_CONNECTIONS = 64;
const CONNECT_TIMEOUT_MS = 10_000;

/** `mount` only gives the handle of the volume's root. */
export type VolumeAccess = "mount" | "read" | "write";

export interface SharedMount {
  volumeId: string;
  path: string;
  readOnly: boolean;
  /** The guest can mount it, but whatever then uses it waits. */
  isOnlyToMount?: boolean;
}

/** A volume's file server: on this host, or through another node. */
export type VolumeRoute = { socketPath: string } | { url: string; headers: Record<string, string> };

/** Undefined for a volume that has been deleted. */
export type LocateVolume = (volumeId: string, access: VolumeAccess) => Promise<VolumeRoute | undefined>;

/** The gateway's ports on which a guest finds the NFS and the MOUNT service of its nth mount. */
export function portsOfMount(index: number): [nfs: number, mount: number] {
  return [FIRST_VOLUME_PORT + 2 * index, FIRST_VOLUME_PORT + 2 * index + 1];
}

/** Joins a guest's connections to its volumes' file servers. The port alone says which, so the guest has no say. */
export function openVolumeGate(
  namespace: NetworkNamespace,
  mounts: readonly SharedMount[],
  locate: LocateVolume,
): Disposable {
  return serveInSlot(namespace, { port: VOLUME_GATE_PORT, maxConnections: MAX_CONNECTIONS }, async (guest) => {
    const { port } = originalDestinationOf(guest);
    const index = mounts.findIndex((_, index) => portsOfMount(index).includes(port));
    const mount = mounts[index] as SharedMount | undefined;
    const access = port !== portsOfMount(index)[0] ? "mount" : mount?.readOnly ? "read" : "write";
    const route = mount && await locate(mount.volumeId, access);
    if (!route) return await failEveryCall(guest);
    const server = await dial(route);
    if (!mount.isOnlyToMount || access === "mount") return splice(guest, server);
    server.pipe(guest);
    await pipeline(guest, onlyMountingCalls, server).finally(() => server.destroy());
  });
}

async function dial(route: VolumeRoute): Promise<Socket> {
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  if ("socketPath" in route) {
    const socket = connect(route.socketPath).on("error", () => {});
    await destroyingOnFailure(socket, once(socket, "connect", { signal }));
    return socket;
  }
  const headers = { ...route.headers, connection: "Upgrade", upgrade: "nfs" };
  const call = (route.url.startsWith("https:") ? requestOverTls : request)(route.url, { headers, agent: false });
  call.on("error", () => {}).on("response", () => call.destroy(new Error("The other node refused"))).end();
  const [, socket] = await once(call, "upgrade", { signal }).catch((error) => {
    call.destroy();
    throw error;
  });
  return socket.setNoDelay(true).setKeepAlive(true, CONNECT_TIMEOUT_MS);
}
