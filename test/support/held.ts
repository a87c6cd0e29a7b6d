import { query } from "./footprint.ts";
import { PATIENT } from "./guest.ts";

/** Pauses and resumes a sandbox. Gives the MiB that it held above its image and its first layer of memory meanwhile. */
export async function heldWhilePaused(server, sandbox, options = {}) {
  await sandbox.pause({ requestTimeoutMs: PATIENT.requestTimeoutMs, ...options });
  const saved = "select manifest from snapshots where id = (select snapshot_id from sandboxes where id = $1)";
  const [{ manifest }] = await query(server, saved, sandbox.sandboxId);
  const mebibytesOf = (layers) =>
    Math.round(layers.reduce((sum, id) => sum + Deno.statSync(`${server.dataDir}/layers/${id}`).blocks, 0) / 2048);
  const own = ({ layers, baseDepth }) => mebibytesOf(layers.slice(baseDepth));
  const { disk, drives = [], memory: { layers = [] } = {} } = manifest;
  const held = { disk: own(disk), drives: drives.map(own), memory: own({ layers, baseDepth: 1 }), manifest };
  await sandbox.connect(PATIENT);
  return held;
}
