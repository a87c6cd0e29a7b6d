/** What the host asks of a guest that has gone quiet. Both are plain commands, so they work with any envd. */
import { GUEST_LINK } from "../../envd/wire.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

// Dentries and inodes too, which pin pages. Free page reporting then hands the pages to the host.
const DROP_CACHES = "sync; echo 3 >/proc/sys/vm/drop_caches";

const FIND_CONNECTION = `netstat -tnW | awk -v host="$1" '
  $6 == "ESTABLISHED" { sub(/^::ffff:/, "", $5); sub(/:[0-9]+$/, "", $5); sub(/^::ffff:/, "", $4); sub(/:[0-9]+$/, "", $4) }
  $6 == "ESTABLISHED" && $5 != host && $5 != $4 && $5 !~ /^127[.]/ { print "connected"; exit }'`;

export async function dropGuestCaches(run: RunInGuest): Promise<void> {
  await run(busyboxScript(DROP_CACHES, []));
}

/** A program that waits for a slow answer from outside looks idle, but a pause would cut it off. */
export async function hasOutboundConnection(run: RunInGuest): Promise<boolean> {
  return (await run(busyboxScript(FIND_CONNECTION, [GUEST_LINK.gateway]))).output === "connected";
}
