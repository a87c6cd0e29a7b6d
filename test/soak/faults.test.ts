/**
 * Clients create, write to, pause, fork, snapshot and kill sandboxes while one fault follows another.
 *
 *   BROOD_TEST_MINUTES=3 BROOD_TEST_SEED=7 npm run test:soak -- faults
 *
 * The seed fixes each one's choices, but not how they interleave.
 */
import { Sandbox } from "e2b";
import { appendFileSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { collectStoredLayers, GRACE_PASSES } from "../../api/cluster/store/collector.ts";
import { openDatabase } from "../../api/db/database.ts";
import { namesIn } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";
import { startS3Server, WEED } from "../remote/s3-server.ts";
import { footprintOf, processesOf, query, vmsOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { eventually, seedDataDir, SLOWDOWN, TestServer } from "../support/server.ts";
import { Client, SLOTS_PORT } from "./faults/client.ts";
import { diceFor } from "./faults/dice.ts";
import { DISK_BYTES, Faults, RESERVE_BYTES } from "./faults/faults.ts";

const DURATION_MS = Number(Deno.env.get("BROOD_TEST_MINUTES") ?? 15) * 60_000;
const SEED = Deno.env.get("BROOD_TEST_SEED") ?? "1";
const CLIENTS = ["a", "b", "c"];

/** A server with an object store, on a disk of its own. */
async function startServer(undo) {
  const dataDir = undo.adopt(await Deno.makeTempDir({ prefix: "brood-soak-" }), (dir) => Deno.remove(dir));
  await run(["mount", "-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "small", dataDir]);
  undo.defer(() => run(["umount", "--lazy", dataDir]));
  const [s3] = await Promise.all([startS3Server("127.0.0.1"), seedDataDir(dataDir)]);
  undo.use(s3);
  const server = new TestServer({
    BROOD_SPARE_VMS: "2",
    BROOD_READY_POOL_MEMORY: "1GiB",
    BROOD_DISK_RESERVE: `${RESERVE_BYTES}B`,
    BROOD_S3_BUCKET: s3.options.bucket,
    BROOD_S3_ENDPOINT: s3.options.endpoint,
    BROOD_S3_ACCESS_KEY_ID: s3.options.accessKeyId,
    BROOD_S3_SECRET_ACCESS_KEY: s3.options.secretAccessKey,
  });
  undo.defer(() => server.stop("SIGKILL"));
  await Object.assign(server, { dataDir }).start();
  return { server, s3 };
}

async function snapshotWithProgram(server) {
  const sandbox = await Sandbox.create({ ...server.sdkOptions, ...PATIENT });
  await sandbox.files.write("slots.py", readFileSync(new URL("faults/slots.py", import.meta.url), "utf8"));
  await sh(sandbox, "setsid --fork python3 slots.py >/dev/null 2>&1");
  await eventually(() => sh(sandbox, `curl --silent --fail 127.0.0.1:${SLOTS_PORT}`));
  const { snapshotId } = await sandbox.createSnapshot();
  await sandbox.kill();
  return snapshotId;
}

const layerIdsOn = async ({ dataDir }) => (await namesIn(`${dataDir}/layers`)).map((name) => name.split(".")[0]);
const blockDevices = async () => (await namesIn("/dev")).filter((name) => /^ublk[bc]/.test(name));

/** Deletes all that the clients made, and expects no layer but those of `base`, on the disk or in the store. */
async function expectNoLayerLeft({ server, s3 }, baseLayers) {
  await server.killSandboxes();
  for (let page; (page = (await server.request("GET", "/snapshots")).body).length > 0;) {
    for (const { snapshotID } of page) {
      expect((await server.request("DELETE", `/templates/${snapshotID}`)).status).toBe(204);
    }
  }
  // The record of an ended sandbox keeps its last pause for a day.
  await query(server, "update sandboxes set end_at = end_at - interval '2 days' where state = 'ended'");
  await using database = await openDatabase({ socketDir: `${server.dataDir}/postgres` });
  const isNew = (id) => !baseLayers.includes(id);
  await eventually(async () => {
    expect([...(await vmsOf(server)).keys()].filter(Boolean)).toEqual([]);
    await server.request("POST", "/gc");
    expect((await layerIdsOn(server)).filter(isNew)).toEqual([]);
    for (let pass = 0; pass < GRACE_PASSES; pass++) await collectStoredLayers(database.db, s3.store);
    const stored = await Array.fromAsync(s3.store.list("layers/"), ({ key }) => key.match(/[0-9a-f]{32}/)[0]);
    expect(stored.filter(isNew)).toEqual([]);
  });
}

test.skipIf(!WEED)(`under faults, nothing acknowledged is lost and nothing is left over (seed ${SEED})`, async () => {
  await using undo = new AsyncDisposableStack();
  const devicesBefore = await blockDevices();
  const { server, s3 } = await startServer(undo);
  const baseLayers = await layerIdsOn(server);
  const root = await snapshotWithProgram(server);

  const logDir = await Deno.makeTempDir({ prefix: "brood-soak-log-" });
  console.log(`Each call and fault goes to ${logDir}, which stays if the test fails`);
  let loggedLength = 0;
  function note(line) {
    appendFileSync(`${logDir}/calls`, `${new Date().toISOString()} ${line}\n`);
    appendFileSync(`${logDir}/server`, server.output.slice(loggedLength));
    loggedLength = server.output.length;
  }
  const [counts, complaints] = [{}, []];
  const count = (what) => counts[what] = (counts[what] ?? 0) + 1;
  const complain = (what) => complaints.push(`${new Date().toISOString()} ${what}`);

  const faults = new Faults({ server, s3, dice: diceFor(SEED, "faults") }, note);
  const clients = CLIENTS.map((name) =>
    new Client(name, { server, faults, note, count, complain, dice: diceFor(SEED, name) }, root)
  );
  const endMs = Date.now() + DURATION_MS;
  let hasFailed = false;
  const isOver = () => hasFailed || Date.now() > endMs;
  await Promise.all(
    [faults.injectUntil(isOver), ...clients.map((client) => client.workUntil(isOver))].map((work) =>
      work.catch((error) => {
        hasFailed = true;
        complain(error.stack);
      })
    ),
  );
  for (const { name } of faults.log) count(`fault: ${name}`);
  console.log(Object.entries(counts).sort().map(([what, times]) => `${times}\t${what}`).join("\n"));
  if (!hasFailed) await Promise.all(clients.map((client) => client.checkEverything()));
  expect.soft(complaints).toEqual([]);
  expect(Object.keys(counts)).toEqual(expect.arrayContaining(["create", "write", "pause", "fork", "snapshot", "kill"]));

  await expectNoLayerLeft({ server, s3 }, baseLayers);
  expect(await server.stop()).toBe(0);
  await eventually(async () => {
    expect(await processesOf(server)).toEqual([]);
    expect(await footprintOf(server)).toEqual({ vms: 0, cgroups: [], jails: [], links: [], mounts: [], writable: [] });
    expect(await blockDevices()).toEqual(devicesBefore);
  });
  if (complaints.length === 0) await Deno.remove(logDir, { recursive: true });
}, DURATION_MS + 900_000 * SLOWDOWN);
