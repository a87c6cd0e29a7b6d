/** A server that holds 50,000 paused sandboxes and as many snapshots. */
import { Sandbox } from "e2b";
import { linkSync, readdirSync } from "node:fs";
import { layersOf } from "../../vmm/snapshots/manifest.ts";
import { namesIn } from "../../vmm/sys/files.ts";
import { query } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { healthP99During } from "./host-cost.ts";

const COUNT = 50_000;
/** A copy's ids end in its number, in this many hexadecimal digits. */
const DIGITS = 4;
const NO_KEY = { "X-API-Key": "" };

export async function scale({ server, restart, samples, rounds }) {
  const idsBefore = await newIds(server, []);
  const shared = await namesIn(`${server.dataDir}/layers`);
  const [paused, source] = [
    await Sandbox.create({ ...PATIENT, lifecycle: { onTimeout: "pause", autoResume: true } }),
    await Sandbox.create(PATIENT),
  ];
  for (const sbx of [paused, source]) await sh(sbx, "echo mine >file; sync");
  await source.createSnapshot();
  await source.kill();
  await paused.pause();

  // Making each through the API would take hours, so these two are copied: rows, and links to the files of their own.
  const manifests = await query(server, "select manifest from snapshots where id <> all($1::text[])", idsBefore);
  const layers = manifests.flatMap(({ manifest }) => layersOf(manifest)).filter((id) => !shared.includes(id));
  await copyRows(server, [...await newIds(server, [...idsBefore, source.sandboxId]), ...layers]);
  // Pages go by time, and real snapshots are not all taken in one millisecond.
  await query(
    server,
    `update builds set created_at = created_at - random() * interval '1 day' where source_sandbox_id is not null;
     analyze builds`,
  );
  copyFiles(`${server.dataDir}/layers`, layers);
  await restart();
  await expectCopies(server);

  for (let round = 0; round < rounds / 3; round++) {
    samples.add(
      "collectionHealthP99Ms",
      await healthP99During(server, () => {
        return samples.time("collection", () => server.expect(200, "POST", "/gc"));
      }),
    );
  }
  for (let round = 0, token = ""; round < rounds; round++) {
    const wrong = `/files?path=file&signature=v1_${crypto.randomUUID()}`;
    const { status } = await samples.time("wrongSignatureMs", () => server.request("GET", wrong, undefined, NO_KEY));
    // Among so many paused sandboxes, the server may decline to look.
    if (![401, 429, 503].includes(status)) throw new Error(`A wrong signature gave ${status}`);
    const page = await samples.time("snapshotPageMs", () => server.request("GET", `/snapshots?limit=100${token}`));
    if (page.body.length !== 100) throw new Error(`Not a full page: ${JSON.stringify(page.body)}`);
    token = `&nextToken=${encodeURIComponent(page.headers.get("X-Next-Token"))}`;
  }
  await expectCopies(server);
  // Else they would be killed one by one.
  await server.stop();
}

async function newIds(server, known) {
  const all = ["sandboxes", "snapshots", "templates", "builds"].map((table) => `select id::text from ${table}`);
  const tokens = "select access_token from sandboxes where state = 'paused'";
  const rows = await query(server, [...all, tokens].join(" union "));
  return rows.map(({ id }) => id).filter((id) => id && !known.includes(id));
}

/** Copies each row, of whatever table, that holds one of the ids. Foreign keys are not checked meanwhile. */
async function copyRows(server, ids) {
  const suffix = `lpad(to_hex(n), ${DIGITS}, '0')`;
  const renamed = ids.reduce((sql, id) => `replace(${sql}, '${id}', '${stemOf(id)}' || ${suffix})`, "original");
  const tables = await query(
    server,
    `select table_name as name, string_agg(quote_ident(column_name), ', ') as columns from information_schema.columns
     where table_schema = 'public' and is_generated = 'NEVER' and is_identity = 'NO'
       and coalesce(column_default, '') not like 'nextval%' group by table_name`,
  );
  for (const { name, columns } of tables) {
    await query(
      server,
      `set session_replication_role = replica;
       with originals as materialized (
         select to_jsonb(t)::text as original from ${name} t where to_jsonb(t)::text ~ '${ids.join("|")}')
       insert into ${name} (${columns}) select ${columns.replace(/(^|, )/g, "$1copy.")}
       from originals, generate_series(1, ${COUNT}) n, jsonb_populate_record(null::${name}, (${renamed})::jsonb) copy
       on conflict do nothing;
       analyze ${name}`,
    );
  }
}

/** It differs from the id's own start, so that no copy gets the original's id. */
function stemOf(id) {
  return (id[0] === "a" ? "b" : "a") + id.slice(1, -DIGITS);
}

function copyFiles(dir, layers) {
  const names = readdirSync(dir, { recursive: true });
  for (const id of new Set(layers)) {
    for (const name of names.filter((name) => name.includes(id))) {
      for (let n = 1; n <= COUNT; n++) {
        linkSync(`${dir}/${name}`, `${dir}/${name.replace(id, stemOf(id) + n.toString(16).padStart(DIGITS, "0"))}`);
      }
    }
  }
}

/** The copies are as good as their originals: the last of them resumes, and collection has taken none. */
async function expectCopies(server) {
  const [{ snapshots, id }] = await query(
    server,
    `select (select count(*)::int from snapshots) as snapshots, max(id) as id
     from sandboxes where state = 'paused' and id like '%' || $1`,
    COUNT.toString(16),
  );
  if (snapshots < 2 * COUNT) throw new Error(`Only ${snapshots} snapshots are stored`);
  const sbx = await Sandbox.connect(id, PATIENT);
  await sbx.pause();
}
