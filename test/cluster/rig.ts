/** Three real nodes, PostgreSQL and an S3 server, each in a network namespace of its own on one switch. */
import { eq, isNull } from "drizzle-orm";
import { Sandbox } from "e2b";
import { expect } from "vitest";
import { openDatabase } from "../../api/db/database.ts";
import { builds, nodes, snapshots } from "../../api/db/schema/index.ts";
import { insertSnapshot, publishBuild } from "../../api/templates/catalogue.ts";
import { nodeTag } from "../../api/templates/names.ts";
import { NetworkNamespace } from "../../vmm/network/namespace.ts";
import { run } from "../../vmm/sys/run.ts";
import { startS3Server } from "../remote/s3-server.ts";
import { ip } from "../support/internet.ts";
import { eventually, seedDataDir, SLOWDOWN, TestServer } from "../support/server.ts";

export const LEASE_MS = 10_000 * SLOWDOWN;

const SUBNET = "203.0.113";

function openSwitch(undo: AsyncDisposableStack) {
  const core = undo.use(NetworkNamespace.create());
  const ready = ip("link add switch up type bridge", core);
  /** Plugs in a new namespace, or the test's own. */
  return async function plug(host: number, namespace?) {
    const [port, address] = [`port${host}`, `${SUBNET}.${host}`];
    await ready;
    await ip(
      `link set lo up
      link add cluster0 up type veth peer name ${port} netns ${core.path}
      address add ${address}/24 dev cluster0`,
      namespace,
    );
    const reconnect = () => ip(`link set ${port} up master switch`, core);
    await reconnect();
    // Packets just vanish, as in a real partition.
    const cut = () => ip(`link set ${port} nomaster`, core);
    return { address, cut, reconnect, enter: namespace ? ["nsenter", `--net=${namespace.path}`] : [] };
  };
}

async function startPostgres(undo: AsyncDisposableStack, dir: string, { address, enter }, settings: string[]) {
  const bin = `/usr/lib/postgresql/${Deno.readTextFileSync(`${dir}/PG_VERSION`).trim()}/bin`;
  const asPostgres = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", `${bin}/pg_ctl`, "-D", dir];
  await Deno.writeTextFile(`${dir}/pg_hba.conf`, `local all all trust\nhost all all ${SUBNET}.0/24 trust\n`);
  const options = [`listen_addresses=${address}`, "unix_socket_directories=.", ...settings].map((it) => `-c ${it}`);
  await run([...enter, ...asPostgres, "start", "-t", "300", "-l", `${dir}/log`, "-o", options.join(" ")], { cwd: "/" });
  undo.defer(() => run([...asPostgres, "stop", "-m", "immediate"], { cwd: "/" }));
  return { url: `postgres://brood@${address}/postgres`, logPath: `${dir}/log` };
}

export async function startCluster({ leaseMs = LEASE_MS, postgresSettings = [], settings = (_id) => ({}) } = {}) {
  await using undo = new AsyncDisposableStack();
  const plug = openSwitch(undo);
  const newHost = (host: number) => plug(host, undo.use(NetworkNamespace.create()));
  await plug(1);
  const root = await Deno.makeTempDir({ prefix: "brood-cluster-" });
  undo.defer(() => run(["rm", "-rf", "--one-file-system", root]));
  await Deno.chmod(root, 0o711);

  const [databaseHost, storeHost] = [await newHost(2), await newHost(3)];
  const [s3] = await Promise.all([startS3Server(storeHost.address, storeHost.enter), seedDataDir(root)]);
  undo.use(s3);
  const postgres = await startPostgres(undo, `${root}/postgres`, databaseHost, postgresSettings);
  const { db } = undo.use(await openDatabase({ socketDir: `${root}/postgres` }));

  // Each node is given the seed's `base` as its own, which saves it half a minute of booting.
  const [{ builds: base, snapshots: seed }] = await db.select().from(builds)
    .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId));
  const apiKey = `e2b_${crypto.randomUUID().replaceAll("-", "")}`;
  async function newNode(id: string, host: number) {
    const link = await newHost(host);
    const server = new TestServer({
      BROOD_LISTEN: `${link.address}:8080`,
      BROOD_LEASE: `${leaseMs}ms`,
      DATABASE_URL: postgres.url,
      BROOD_S3_BUCKET: s3.options.bucket,
      BROOD_S3_ENDPOINT: s3.options.endpoint,
      BROOD_S3_ACCESS_KEY_ID: s3.options.accessKeyId,
      BROOD_S3_SECRET_ACCESS_KEY: s3.options.secretAccessKey,
      ...settings(id),
    });
    Object.assign(server, { id, link, apiKey, dataDir: `${root}/${id}`, command: [...link.enter, ...server.command] });
    await Deno.mkdir(server.dataDir);
    await run(["cp", "-al", `${root}/layers`, server.dataDir]);
    await Deno.writeTextFile(`${server.dataDir}/node-id`, id);
    await db.transaction(async (tx) => {
      const snapshotId = await insertSnapshot(tx, id, seed.manifest);
      const build = { templateId: base.templateId, snapshotId, recipe: base.recipe };
      await publishBuild(tx, build, seed.manifest, ["default", nodeTag(id)]);
    });
    undo.defer(async () => {
      await link.reconnect();
      await server[Symbol.asyncDispose]();
    });
    return server;
  }
  const [a, b, c] = [await newNode("a", 11), await newNode("b", 12), await newNode("c", 13)];
  await db.update(snapshots).set({ nodeId: "a" }).where(eq(snapshots.id, seed.id));

  const allUploaded = () =>
    eventually(
      async () => expect(await db.select().from(snapshots).where(isNull(snapshots.uploadedAt))).toEqual([]),
      240_000,
    );

  /** Resolves once every running node has renewed its lease twice, and so has heard the latest of the others. */
  async function settled() {
    const running = [a, b, c].filter(({ pid }) => pid).map(({ id }) => id);
    for (let round = 0; round < 2; round++) {
      const since = new Date();
      await eventually(async () => {
        const fresh = (await db.select().from(nodes)).filter(({ seenAt }) => seenAt > since);
        expect(fresh.map(({ id }) => id)).toEqual(expect.arrayContaining(running));
      });
    }
  }

  // A goes first, so that the layers of `base` are uploaded just once. C is cold: it lacks even that disk.
  await a.start();
  await eventually(async () => {
    const own = await db.select().from(snapshots).where(eq(snapshots.nodeId, "a"));
    expect(own.every(({ uploadedAt }) => uploadedAt)).toBe(true);
  }, 240_000);
  for (const id of seed.manifest.disk.layers) await Deno.remove(`${c.dataDir}/layers/${id}`);
  await Promise.all([b.start(), c.start()]);
  await allUploaded();
  await settled();

  const owned = undo.move();
  const database = { ...databaseHost, ...postgres };
  return { a, b, c, db, s3, database, allUploaded, settled, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

export const optionsFor = (node) => ({
  ...node.sdkOptions,
  timeoutMs: 3_600_000,
  requestTimeoutMs: 170_000 * SLOWDOWN,
});

export const createVia = (node, template = "base", options = {}) =>
  Sandbox.create(template, { ...optionsFor(node), ...options });

export const connectVia = (node, { sandboxId }) => Sandbox.connect(sandboxId, optionsFor(node));

export const describeVia = async (node, { sandboxId }) => (await node.request("GET", `/sandboxes/${sandboxId}`)).body;

export const output = async (sandbox, command) =>
  (await sandbox.commands.run(command, { timeoutMs: 170_000 * SLOWDOWN })).stdout.trim();

/** Leaves one secret in a file on the disk, and another in nothing but a process's memory. */
export async function plantState(sandbox) {
  const [onDisk, inMemory] = [crypto.randomUUID(), crypto.randomUUID()];
  await output(sandbox, `echo ${onDisk} > kept && sync`);
  const holder = await sandbox.commands.run("exec sleep 9999", {
    background: true,
    envs: { KEPT: inMemory },
    timeoutMs: 0,
  });
  await holder.disconnect();
  return async function expectIntact(resumed) {
    const found = await output(resumed, `dd if=kept iflag=direct status=none; cat /proc/${holder.pid}/environ`);
    expect(found).toContain(onDisk);
    expect(found).toContain(inMemory);
  };
}

/** The processes of the VMs that a node runs. */
export function vmPids(node) {
  return [...Deno.readDirSync(`${node.runDir}/cells`)].flatMap(({ name }) => {
    try {
      return [JSON.parse(Deno.readTextFileSync(`${node.runDir}/cells/${name}/machine.json`)).pid];
    } catch {
      return [];
    }
  });
}

/** As if its host lost power. */
export async function killNode(node) {
  const pids = vmPids(node);
  await node.link.cut();
  await node.stop("SIGKILL");
  for (const pid of pids) Deno.kill(pid, "SIGKILL");
}
