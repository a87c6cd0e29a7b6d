/** What the host asks of a guest that has gone quiet. Both are plain commands, so they work with any envd. */
import { GUEST_LINK } from "../../envd/wire.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

/** A guest reports free memory in blocks of 2 to this power pages. Smaller ones would slow a guest that is at work. */
const REPORTING_ORDER = { usual: 9, least: 3 };
/** Each reported block may become a mapping of Firecracker's, and a process may have only 65,530. */
const MAX_REPORTED_BLOCKS = 32_768;

// Dentries and inodes too, which pin pages. Free page reporting then hands the pages to the host, within 32 seconds.
// What stays in use lies scattered among them, so for that long it takes smaller blocks.
const DROP_CACHES = `order=/sys/module/page_reporting/parameters/page_reporting_order
echo $1 >$order; sync; echo 3 >/proc/sys/vm/drop_caches
(sleep 40; echo ${REPORTING_ORDER.usual} >$order) >/dev/null 2>&1 &`;

// Each container has a network namespace, with tables of its own. In those, state 01 is established and 0A listening.
// An address is in hexadecimal, backwards. A peer that is some socket's own address is inside the guest.
const FIND_CONNECTION = `stat -L -c '%i %n' /proc/[0-9]*/ns/net 2>/dev/null | awk -v gateway="$1" '
  function read(table) {
    while ((getline < table) > 0) {
      gsub(/0000000000000000FFFF0000/, "")
      split($2, own, ":"); split($3, peer, ":")
      isInside[own[1]] = 1
      if ($4 == "0A") isServed[namespace, own[2]] = 1
      if ($4 == "01" && peer[1] !~ /^......7F$/) peers[namespace, own[2]] = peer[1]
    }
    close(table)
  }
  !seen[$1]++ {
    namespace = $1; dir = $2; sub(/ns.net$/, "net", dir)
    read(dir "/tcp"); read(dir "/tcp6")
  }
  END {
    for (port in peers) if (!(port in isServed) && !(peers[port] in isInside) && peers[port] != gateway) {
      print "connected"; exit
    }
  }'`;

export async function dropGuestCaches(run: RunInGuest, memoryMiB: number): Promise<void> {
  const safeOrder = Math.ceil(Math.log2(256 * memoryMiB / MAX_REPORTED_BLOCKS));
  const order = Math.min(REPORTING_ORDER.usual, Math.max(REPORTING_ORDER.least, safeOrder));
  await run(busyboxScript(DROP_CACHES, [`${order}`]));
}

/** A program that waits for a slow answer from outside looks idle, but a pause would cut it off. */
export async function hasOutboundConnection(run: RunInGuest): Promise<boolean> {
  // Volumes are reached there, and their connections outlast a pause.
  const gateway = Uint8Array.from(GUEST_LINK.gateway.split("."), Number).reverse().toHex().toUpperCase();
  return (await run(busyboxScript(FIND_CONNECTION, [gateway]))).output.endsWith("connected");
}
