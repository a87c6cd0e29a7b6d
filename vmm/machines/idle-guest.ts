/** What the host asks of a guest that has gone quiet. Both are plain commands, so they work with any envd. */
import { GUEST_LINK } from "../../envd/wire.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

// Dentries and inodes too, which pin pages. Free page reporting then hands the pages to the host.
const DROP_CACHES = "sync; echo 3 >/proc/sys/vm/drop_caches";

// State 01 is established and 0A listening. An address is in hexadecimal, backwards, and an IPv6 one ends in its IPv4.
const FIND_CONNECTION = `cat /proc/net/tcp /proc/net/tcp6 | awk -v gateway="$1" '
  { split($2, own, ":"); split($3, peer, ":") }
  $4 == "0A" { isServed[own[2]] = 1 }
  $4 == "01" && own[1] != peer[1] && peer[1] !~ "(7F|" gateway ")$" { hasPeer[own[2]] = 1 }
  END { for (port in hasPeer) if (!isServed[port]) { print "connected"; exit } }'`;

export async function dropGuestCaches(run: RunInGuest): Promise<void> {
  await run(busyboxScript(DROP_CACHES, []));
}

/** A program that waits for a slow answer from outside looks idle, but a pause would cut it off. */
export async function hasOutboundConnection(run: RunInGuest): Promise<boolean> {
  // Volumes are reached there, and their connections outlast a pause.
  const gateway = Uint8Array.from(GUEST_LINK.gateway.split("."), Number).reverse().toHex().toUpperCase();
  return (await run(busyboxScript(FIND_CONNECTION, [gateway]))).output.endsWith("connected");
}
