/** PostgreSQL as operators run it: behind PgBouncer, with TLS, and with a standby. */
import { sql } from "drizzle-orm";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BuildCache } from "../../api/builds/cache.ts";
import { SharedCluster } from "../../api/cluster/shared-cluster.ts";
import { openDatabase } from "../../api/db/database.ts";
import { createLogger } from "../../api/log.ts";
import { Sandboxes } from "../../api/sandboxes/sandboxes.ts";
import { run } from "../../vmm/sys/run.ts";
import { eventually } from "../support/server.ts";

const BIN = `/usr/lib/postgresql/${[...Deno.readDirSync("/usr/lib/postgresql")].at(0).name}/bin`;
const undo = new AsyncDisposableStack();
let dir, port;

const asPostgres = (...command) =>
  run(["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", ...command], { cwd: dir });
const start = (name, port) =>
  asPostgres(
    `${BIN}/pg_ctl`,
    "start",
    "-D",
    name,
    "-l",
    `${name}.log`,
    "-o",
    `-p ${port} -k ${dir} -h 127.0.0.1 -c ssl=on`,
  );
const stop = (name) => asPostgres(`${BIN}/pg_ctl`, "stop", "-D", name, "-m", "immediate");
const urlOf = (hosts, query = "") => `postgres://brood@${hosts.map((port) => `127.0.0.1:${port}`)}/postgres${query}`;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

beforeAll(async () => {
  dir = undo.adopt(await Deno.makeTempDir(), (dir) => Deno.remove(dir, { recursive: true }));
  await run(["chown", "postgres", dir]);
  await asPostgres(`${BIN}/initdb`, "-D", "primary", "-U", "brood", "-A", "trust", "--no-sync");
  const files = ["-keyout", "primary/server.key", "-out", "primary/server.crt"];
  await asPostgres("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=db.example", ...files);
  await start("primary", port = await freePort());
  undo.defer(() => stop("primary").catch(() => {}));
});
afterAll(() => undo.disposeAsync());

test("nodes migrate together and work behind a transaction pooler, and leave no lock there", async () => {
  const pooler = await freePort();
  await Deno.writeTextFile(`${dir}/users`, "\"brood\" \"\"\n");
  const settings = { listen_addr: "127.0.0.1", listen_port: pooler, unix_socket_dir: "", pool_mode: "transaction" };
  const access = { auth_type: "trust", auth_file: "users", logfile: "pooler.log", pidfile: "pooler.pid" };
  const lines = Object.entries({ ...settings, ...access }).map(([name, value]) => `${name} = ${value}`);
  await Deno.writeTextFile(
    `${dir}/pooler.ini`,
    `[databases]\n* = host=127.0.0.1 port=${port}\n[pgbouncer]\n${lines.join("\n")}\n`,
  );
  await asPostgres("pgbouncer", "--daemon", "--quiet", "pooler.ini");
  // It listens only some time after it has forked.
  await eventually(async () => (await Deno.connect({ hostname: "127.0.0.1", port: pooler })).close());
  undo.defer(async () => Deno.kill(Number(await Deno.readTextFile(`${dir}/pooler.pid`))));

  const opened = await Promise.all([1, 2, 3].map(() => openDatabase(urlOf([pooler], "?prepare=false&max_pipeline=1"))));
  for (const database of opened) undo.use(database);
  const reads = Array.from(
    { length: 60 },
    (_, at) =>
      new Sandboxes({ db: opened[at % 3].db }).read({ teamId: "red", id: "absent" }).catch(({ code, cause }) =>
        code ?? cause.message
      ),
  );
  expect(new Set(await Promise.all(reads))).toEqual(new Set(["not_found"]));
  expect(await opened[0].db.execute(sql`select from pg_locks where locktype = 'advisory'`)).toHaveLength(0);
});

test("TLS is used where the server offers it, unless the URL says otherwise", async () => {
  async function usesTls(query) {
    await using opened = await openDatabase(urlOf([port], query));
    return (await opened.db.execute(sql`select ssl from pg_stat_ssl where pid = pg_backend_pid()`))[0].ssl;
  }
  expect([await usesTls(""), await usesTls("?sslmode=disable")]).toEqual([true, false]);
  await expect(usesTls("?sslmode=verify-full")).rejects.toThrow("Cannot use the database");
});

test("a lease is renewed while every other connection is waiting", async () => {
  await using opened = await openDatabase(urlOf([port]));
  const { db, leaseDb } = opened;
  const host = { admission: { limits: {} }, hasRoomFor: () => false, machines: [] };
  const node = { nodeId: "node", url: "http://node.example", leaseMs: 30_000, log: createLogger("silent"), facts() {} };
  const cluster = new SharedCluster({ db, leaseDb, host, ...node });
  await cluster.join({ running: { size: 0 } });
  let waiting;
  await db.transaction(async (holder) => {
    await holder.execute(sql`select pg_advisory_xact_lock(1)`);
    waiting = Promise.all(Array.from({ length: 30 }, () => db.execute(sql`select pg_advisory_xact_lock(1)`)));
    // The queries are sent a turn later.
    await sleep(100);
    expect(await Promise.race([cluster.serve().then(() => "renewed"), sleep(10_000, "waiting")])).toBe("renewed");
  });
  await waiting;
  await cluster.stop();
});

test("a build's queries wait out a failover, and only the primary of several hosts is used", async () => {
  const standby = await freePort();
  await asPostgres(`${BIN}/pg_basebackup`, "-D", "standby", "-R", "-N", "-c", "fast", "-d", urlOf([port]));
  await start("standby", standby);
  undo.defer(() => stop("standby"));
  await using opened = await openDatabase(urlOf([standby, port]));
  const portInUse = async () => (await opened.db.execute(sql`select inet_server_port() as port`))[0].port;
  expect(await portInUse()).toBe(port);

  await stop("primary");
  const found = new BuildCache({ db: opened.db, nodeId: "node" }, { teamId: "red" }).find("step");
  await asPostgres(`${BIN}/pg_ctl`, "promote", "-D", "standby");
  expect(await found).toBeUndefined();
  await eventually(async () => expect(await portInUse()).toBe(standby));
});
