/** The figures of docs/cluster.md: npm run test:soak -- cluster */
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { collectStoredLayers } from "../../api/cluster/store/collector.ts";
import { snapshots } from "../../api/db/schema/index.ts";
import { startCluster } from "../cluster/rig.ts";
import { WEED } from "../remote/s3-server.ts";

const IDLE_SECONDS = 65;

describe.skipIf(!WEED)("a cluster's load on its database", { timeout: 1_200_000 }, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({
      leaseMs: 30_000,
      postgresSettings: ["log_statement=all", "log_line_prefix=%h@%v@"],
    });
  }, 900_000);
  afterAll(() => cluster?.[Symbol.asyncDispose](), 600_000);

  /** The first statement of each transaction that a node began meanwhile, from PostgreSQL's own log. */
  async function transactionsDuring(work) {
    const { logPath } = cluster.database;
    const { size } = Deno.statSync(logPath);
    await work();
    const log = new TextDecoder().decode(Deno.readFileSync(logPath).subarray(size));
    const entries = log.matchAll(/^[\d.]+@([\d/]+)@LOG: +(?:statement|execute \S+): (.*(?:\n\t.*)*)/gm);
    const statements = [...entries].filter(([, , text]) => !/^(begin|commit)/.test(text));
    const transactions = Map.groupBy(statements, ([, id]) => id).values();
    return [...transactions].map(([[, , text]]) => text.replace(/(\$\d+(, )?)+/g, "$"));
  }

  test("transactions when idle, and for each call", async () => {
    const { a, b } = cluster;
    const { body: { key } } = await a.request("POST", "/api-keys", { name: "measured" });
    const call = async (node, method, path, body?) => {
      const answer = await node.request(method, path, body, { "X-API-Key": key });
      expect(answer.status).toBeLessThan(300);
      return answer.body;
    };
    const create = async (node) =>
      (await call(node, "POST", "/v2/sandboxes", { templateID: "base", timeout: 3600 })).sandboxID;
    for (const node of [a, b, cluster.c]) await create(node);
    const idle = await transactionsDuring(() => sleep(IDLE_SECONDS * 1000));
    console.info(`Idle: ${(idle.length / 3 / IDLE_SECONDS).toFixed(1)} transactions a second from each node`);

    const table = {};
    for (const [column, via] of [["on the owner", a], ["through another node", b]]) {
      const measure = async (name, work) => {
        const all = await transactionsDuring(async () => void await work().then(cluster.allUploaded));
        const own = all.filter((text) => !idle.includes(text) && !text.includes(`"uploaded_at" is null and`));
        const uploading = own.filter((text) => /"stored_layers"|^update "snapshots"/.test(text));
        (table[name] ??= {})[column] = `${own.length - uploading.length} + ${uploading.length} to upload`;
      };
      let path;
      // A drained node sends every create on.
      if (via === b) await a.request("POST", "/nodes/b/drain").then(cluster.settled);
      await measure("create", async () => path = `/sandboxes/${await create(via)}`);
      await measure("get", () => call(via, "GET", path));
      await measure("set timeout", () => call(via, "POST", `${path}/timeout`, { timeout: 3600 }));
      await measure("pause", () => call(via, "POST", `${path}/pause`, {}));
      await measure("resume", () => call(via, "POST", `${path}/connect`, { timeout: 3600 }));
      await measure("snapshot", () => call(via, "POST", `${path}/snapshots`, {}));
      await measure("fork of 3", () => call(via, "POST", `${path}/fork`, { count: 3, timeout: 3600 }));
      await measure("kill", () => call(via, "DELETE", path));
    }
    console.info(JSON.stringify(table, null, 1));
    await a.killSandboxes();
  });

  test("the periodic scans, over the rows of 100,000 paused sandboxes on 100 nodes", async () => {
    const { a, c, db, s3 } = cluster;
    await a.request("POST", "/v2/sandboxes", { templateID: "base" });
    const [{ manifest }] = await db.select().from(snapshots);
    for (let first = 0; first < 100_000; first += 2000) {
      const batch = `generate_series(${first}, ${first + 1999}) n`;
      await db.execute(`
        insert into snapshots (id, node_id, uploaded_at, manifest)
        select 'made' || n, 'made' || n % 100, now(), jsonb_set(
          '${JSON.stringify(manifest)}', '{memory,layers}', jsonb_build_array(md5('m' || n), md5('d' || n)))
        from ${batch};
        insert into stored_layers (id, state) select md5(kind || n), 'stored' from ${batch}, unnest(array['m', 'd']) kind;
        insert into sandboxes
        select made.* from ${batch}, (select sandboxes as sample from sandboxes where team_id = 'default' limit 1) one,
          jsonb_populate_record(sample, jsonb_build_object(
            'id', 'made' || n, 'team_id', 'made', 'node_id', 'made' || n % 100, 'state', 'paused', 'snapshot_id', 'made' || n
          )) made`);
    }
    await db.execute("analyze");

    const scans = {
      "collection on the first node": async () => expect((await a.request("POST", "/gc")).status).toBe(200),
      "collection on another node": async () => expect((await c.request("POST", "/gc")).status).toBe(200),
      "a pass over the object store's layers": () => collectStoredLayers(db, s3.store),
    };
    for (const [name, scan] of Object.entries(scans)) {
      const timesMs = [];
      for (let run = 0; run < 3; run++) {
        const startMs = performance.now();
        await scan();
        timesMs.push(Math.round(performance.now() - startMs));
      }
      console.info(`${name}: ${timesMs.join(", ")} ms at a load of ${Deno.loadavg()[0]}`);
    }
  });
});
