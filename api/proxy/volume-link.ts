/** Takes another node's NFS connection to a shared volume that this node serves. */
import type { IncomingMessage } from "node:http";
import { connect } from "node:net";
import { splice } from "../../vmm/sys/sockets.ts";
import { linkHeadersOf } from "./headers.ts";
import type { ApiThreadCalls } from "./messages.ts";
import { Refusal } from "./refusal.ts";
import type { Exchange } from "./relay.ts";

const PATH = /^\/cluster\/volumes\/([\w-]+)\/(mount|read|write)$/;

export function isVolumeLink({ url = "", headers }: IncomingMessage): boolean {
  return headers.upgrade === "nfs" && PATH.test(url);
}

export async function joinVolume(
  { request, response }: Exchange,
  findSocket: ApiThreadCalls["volumeSocket"],
): Promise<void> {
  const [, volumeId, access] = PATH.exec(request.url!)!;
  const socketPath = await findSocket(volumeId, access, linkHeadersOf(request));
  if (!socketPath) throw new Refusal(404, "The volume is not served here, or the caller is no node");
  response.writeHead(101, { Connection: "Upgrade", Upgrade: "nfs" }).flushHeaders();
  splice(request.socket, connect(socketPath));
}
