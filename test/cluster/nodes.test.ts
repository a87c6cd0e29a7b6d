import { eq } from "drizzle-orm";
import { Sandbox, Template } from "e2b";
import { existsSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { builds, snapshots } from "../../api/db/schema/index.ts";
import { directoryBytes, scratchDir } from "../remote/bytes.ts";
import { WEED } from "../remote/s3-server.ts";
import { eventually } from "../support/server.ts";
import {
  connectVia,
  createVia,
  describeVia,
  killNode,
  optionsFor,
  output,
  plantState,
  startCluster,
  vmPids,
} from "./rig.ts";

const MiB = 2 ** 20;

const WEBSOCKET_GREETER = `
import base64, hashlib, re, socket
server = socket.create_server(("", 9000))
while True:
    client = server.accept()[0]
    key = re.search(rb"(?i)websocket-key: (\\S+)", client.recv(4096))[1]
    accept = base64.b64encode(hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
    client.send(b"HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\nSec-WebSocket-Accept: " + accept + b"\\r\\n\\r\\n")
    frame = client.recv(4096)
    text = b"hello " + bytes(byte ^ frame[2 + i % 4] for i, byte in enumerate(frame[6:]))
    client.send(bytes([0x81, len(text)]) + text)
`;

describe.skipIf(!WEED)("a cluster of three nodes", { timeout: 400_000 }, () => {
  let cluster, a, b, c;
  beforeAll(async () => void ({ a, b, c } = cluster = await startCluster()), 900_000);
  afterEach(async ({ task }) => {
    for (const node of task.result?.state === "fail" ? [a, b, c] : []) {
      const complaints = node.output.split("\n").filter((line) => /"level":"(warn|error)"/.test(line)).slice(-6);
      console.error(`Node ${node.id} said:\n${complaints.map((line) => line.slice(0, 1200)).join("\n")}`);
    }
    await a.killSandboxes();
  });
  afterAll(() => cluster?.[Symbol.asyncDispose]());

  const nodeOf = async (sandbox) => (await describeVia(a, sandbox)).nodeID;
  const uploaded = (sandbox) =>
    eventually(async () => expect((await describeVia(a, sandbox)).uploaded).toBe(true), 120_000);
  const endOf = async ({ sandboxId }) => (await a.request("GET", `/sandboxes/${sandboxId}/termination`)).body.reason;

  /** Until the test ends. */
  async function drain(node) {
    onTestFinished(async () => {
      expect((await a.request("DELETE", `/nodes/${node.id}/drain`)).status).toBe(204);
      await cluster.settled();
    }, 120_000);
    return await a.request("POST", `/nodes/${node.id}/drain`);
  }

  async function restart(node, settings = {}, signal = "SIGTERM") {
    await node.stop(signal);
    Object.assign(node.settings, settings);
    await node.link.reconnect();
    await node.start();
    await cluster.settled();
  }

  test("any node answers for any sandbox, streams and WebSockets included", async () => {
    const created = await createVia(a);
    const { sandboxId } = created;
    const sandbox = await connectVia(b, created);
    expect(await nodeOf(sandbox)).toBe("a");

    // The second line is printed only once the first has arrived.
    const onStdout = (text) => text.includes("first") && sandbox.files.write("/tmp/seen", "");
    const streamed = await sandbox.commands.run("echo first; until [ -e /tmp/seen ]; do sleep .1; done; echo second", {
      onStdout,
    });
    expect(streamed.stdout).toBe("first\nsecond\n");

    await sandbox.files.write("greeter.py", WEBSOCKET_GREETER);
    expect(await (await fetch(await sandbox.downloadUrl("greeter.py"))).text()).toBe(WEBSOCKET_GREETER);
    await (await sandbox.commands.run("python3 greeter.py", { background: true })).disconnect();
    const headers = { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": "9000" };
    const greeting = await eventually(() =>
      new Promise((resolve, reject) => {
        const socket = new WebSocket(c.url.replace("http", "ws"), { headers });
        Object.assign(socket, {
          onopen: () => socket.send("c"),
          onerror: reject,
          onmessage: ({ data }) => resolve(data),
        });
      })
    );
    expect(greeting).toBe("hello c");

    await sandbox.setTimeout(1_800_000);
    expect((await c.request("GET", `/sandboxes/metrics?sandbox_ids=${sandboxId}`)).body.sandboxes).toHaveProperty(
      sandboxId,
    );
    expect((await c.request("GET", `/sandboxes/${sandboxId}/metrics`)).body).not.toEqual([]);
    expect((await c.request("POST", `/sandboxes/${sandboxId}/timeout`, { timeout: "soon" })).status).toBe(400);
    expect((await c.request("GET", "/nodes")).body).toMatchObject(
      ["a", "b", "c"].map((id) => ({ id, status: "ready" })),
    );
    expect(await Sandbox.kill(sandboxId, optionsFor(c))).toBe(true);
    await eventually(async () => expect(await sandbox.isRunning()).toBe(false));
  });

  test("the link takes no one's word without its secret, and keeps teams apart", async () => {
    const { sandboxId } = await createVia(a);
    const claim = {
      "X-API-Key": "",
      "brood-hops": "1",
      "brood-caller": JSON.stringify({ teamId: "default", admin: true }),
    };
    expect((await b.request("GET", "/nodes", undefined, claim)).status).toBe(401);
    expect((await b.request("GET", "/nodes", undefined, { ...claim, "brood-link": "a guess" })).status).toBe(401);
    expect((await b.request("POST", "/cluster/children", {})).status).toBe(403);
    const { body: { key } } = await b.request("POST", "/api-keys", { name: "other", team: "other" });
    expect((await b.request("DELETE", `/sandboxes/${sandboxId}`, undefined, { "X-API-Key": key })).status).toBe(404);
  });

  test("a template built on one node starts on a cold one, which fetches under a quarter of its disk", async () => {
    const fileContextPath = scratchDir();
    await Deno.writeTextFile(`${fileContextPath}/note.txt`, "copied in");
    await drain(b);
    await drain(c);
    // C takes the upload, and A runs the build.
    const template = Template({ fileContextPath }).fromTemplate("base").copy("note.txt", "/home/user/note.txt");
    const { buildId } = await Template.build(template, "travelling", { ...optionsFor(c), cpuCount: 1, memoryMB: 512 });
    await cluster.allUploaded();
    await c.request("DELETE", "/nodes/c/drain");
    await drain(a);
    await cluster.settled();

    const sandbox = await createVia(a, "travelling");
    expect(await output(sandbox, "cat note.txt")).toBe("copied in");
    expect(await nodeOf(sandbox)).toBe("c");

    const [{ snapshots: { manifest, nodeId } }] = await cluster.db.select().from(builds)
      .innerJoin(snapshots, eq(snapshots.id, builds.snapshotId)).where(eq(builds.id, buildId));
    expect(nodeId).toBe("a");
    let [storedBytes, fetchedBytes] = [0, 0];
    for (const id of manifest.disk.layers) {
      expect(existsSync(`${c.dataDir}/layers/${id}`)).toBe(false);
      storedBytes += (await cluster.s3.store.find(`layers/${id}`)).sizeBytes;
      fetchedBytes += directoryBytes(`${c.dataDir}/blocks`, id);
    }
    const inAll = directoryBytes(`${c.dataDir}/blocks`);
    console.info(`The cold node fetched ${fetchedBytes} of the disk's ${storedBytes} bytes, and ${inAll} with memory`);
    expect(fetchedBytes).toBeGreaterThan(0);
    expect(fetchedBytes / storedBytes).toBeLessThan(0.25);
  });

  test("a drain moves every sandbox with its state and deadline, under clients that are using them", async () => {
    const [running, asleep] = [
      await createVia(b),
      await createVia(b, "base", { lifecycle: { onTimeout: "pause", autoResume: true } }),
    ];
    const [runningIsIntact, asleepIsIntact] = [await plantState(running), await plantState(asleep)];
    await asleep.pause();
    const before = await describeVia(a, running);
    expect(before.nodeID).toBe("b");

    expect((await drain(b)).body).toEqual({ moved: 1, paused: 0 });
    const after = await describeVia(a, running);
    expect(after).toMatchObject({ state: "running", nodeID: expect.not.stringMatching("b") });
    expect(new Date(after.endAt) >= new Date(before.endAt)).toBe(true);
    expect((await describeVia(a, asleep)).uploaded).toBe(true);
    expect((await a.request("GET", "/nodes/b")).body.status).toBe("draining");

    // Both clients still talk to B. Traffic wakes the one that sleeps, on another node.
    await runningIsIntact(running);
    await asleepIsIntact(asleep);
    expect(await nodeOf(asleep)).not.toBe("b");
    expect(vmPids(b)).toEqual([]);
  });

  test("when a node dies, an uploaded sandbox resumes elsewhere and a running one ends by a host fault", async () => {
    const [paused, running] = [await createVia(b), await createVia(b)];
    const isIntact = await plantState(paused);
    await paused.pause();
    await uploaded(paused);
    expect([await nodeOf(paused), await nodeOf(running)]).toEqual(["b", "b"]);
    await killNode(b);
    onTestFinished(() => restart(b), 300_000);

    const early = await a.request("POST", `/sandboxes/${running.sandboxId}/pause`);
    expect([503, 404]).toContain(early.status);
    expect(early.body.message).toMatch(/node b|host_fault/);
    await eventually(async () => expect((await a.request("GET", "/nodes/b")).body.status).toBe("unhealthy"));

    // Two nodes race for it, and it ends up on one.
    const resumed = await Promise.all([a, c].map((node) => eventually(() => connectVia(node, paused), 200_000)));
    for (const sandbox of resumed) await isIntact(sandbox);
    expect([...vmPids(a), ...vmPids(c)]).toHaveLength(1);
    await eventually(async () => expect(await endOf(running)).toBe("host_fault"));
  });

  test("an outage of the store loses no pause, and says what cannot be done", async () => {
    const [paused, running] = [await createVia(b), await createVia(b)];
    const isIntact = await plantState(paused);
    cluster.s3.hang();
    onTestFinished(cluster.s3.recover);

    await paused.pause();
    expect(await describeVia(a, paused)).toMatchObject({ state: "paused", uploaded: false });
    const refused = await drain(b);
    expect(refused).toMatchObject({ status: 503, body: { message: expect.stringContaining("object store") } });
    expect(await output(running, "echo still here")).toBe("still here");

    cluster.s3.recover();
    await uploaded(paused);
    await isIntact(await connectVia(c, paused));
    expect(await nodeOf(paused)).not.toBe("b");
  });

  test("a node that is cut off freezes its VMs, and back too late, ends them and loses no pause", async () => {
    const [paused, running] = [await createVia(b), await createVia(b)];
    const isIntact = await plantState(paused);
    cluster.s3.hang();
    onTestFinished(cluster.s3.recover);
    await paused.pause();
    const stream = await (await connectVia(a, running)).commands.run("sleep 9999", { background: true, timeoutMs: 0 });
    const broken = stream.wait().then(() => false, () => true);
    const printedBefore = b.output.length;
    await b.link.cut();
    onTestFinished(b.link.reconnect);
    cluster.s3.recover();

    await eventually(async () => expect(await endOf(running)).toBe("host_fault"));
    expect(b.output.slice(printedBefore)).toContain("freezing its sandboxes");
    expect(await broken).toBe(true);
    const refused = await a.request("POST", `/sandboxes/${paused.sandboxId}/resume`, {});
    expect(refused).toMatchObject({
      status: 503,
      body: { message: expect.stringContaining("not reached the object store") },
    });

    await b.link.reconnect();
    await eventually(() => expect(vmPids(b)).toEqual([]), 120_000);
    await isIntact(await eventually(() => connectVia(a, paused), 200_000));
    await cluster.settled();
  });

  test("an outage of the database freezes every sandbox and ends none", async () => {
    const sandboxes = [await createVia(a), await createVia(b)];
    const stoppedSeconds = async (sandbox) => {
      const [now, uptime] = (await output(sandbox, "echo $(date +%s.%N) $(cat /proc/uptime)")).split(" ").map(Number);
      return now - uptime;
    };
    const before = await Promise.all(sandboxes.map(stoppedSeconds));
    await cluster.database.cut();
    onTestFinished(cluster.database.reconnect);

    // Long enough that every node would be given up on, if one were quick to judge.
    await eventually(async () => {
      const [{ lapsed }] = await cluster.db.execute(
        "select bool_and(now() > lease_until + (lease_until - seen_at)) as lapsed from nodes",
      );
      expect(lapsed).toBe(true);
    });
    await expect(output(sandboxes[0], "true")).rejects.toThrow(/cannot reach the database|503/);

    await cluster.database.reconnect();
    await cluster.settled();
    for (const [i, sandbox] of sandboxes.entries()) {
      await eventually(async () => expect(await stoppedSeconds(sandbox) - before[i]).toBeGreaterThan(5));
      expect((await describeVia(c, sandbox)).state).toBe("running");
    }
  });

  test("a node can restart under its sandboxes, and one that drains on stopping hands them over", async () => {
    const sandbox = await createVia(b);
    const isIntact = await plantState(sandbox);
    await restart(b, { BROOD_DRAIN_ON_STOP: "true" }, "SIGUSR2");
    expect(await describeVia(a, sandbox)).toMatchObject({ state: "running", nodeID: "b" });

    const throughA = await connectVia(a, sandbox);
    await isIntact(throughA);
    expect(await b.stop()).toBe(0);
    expect(await describeVia(a, sandbox)).toMatchObject({ state: "running", nodeID: expect.not.stringMatching("b") });
    await isIntact(throughA);
  });

  test("forks stay beside their parent while it has room, and the rest go elsewhere", async () => {
    const [{ cpuCount }] = await cluster.db.select().from(builds).orderBy(builds.createdAt);
    await restart(b, { BROOD_CPU_OVERCOMMIT: ((2 * cpuCount + 0.5) / navigator.hardwareConcurrency).toFixed(6) });
    const parent = await createVia(b);
    const isIntact = await plantState(parent);
    const { body } = await a.request("POST", `/sandboxes/${parent.sandboxId}/fork`, { count: 2, timeout: 3600 });
    expect(body.map(({ sandbox, error }) => error ?? sandbox.clientID)).toEqual(["b", expect.stringMatching(/^[ac]$/)]);
    await isIntact(await connectVia(b, { sandboxId: body[1].sandbox.sandboxID }));

    // Being full, B now sends what it is asked for to a freer node.
    await cluster.settled();
    expect(await nodeOf(await createVia(b))).not.toBe("b");
  });

  test("with caches far smaller than the catalogue, every template still starts", async () => {
    const bound = 24 * MiB;
    await restart(c, { BROOD_LAYER_CACHE: "24MiB", BROOD_LOCAL_LAYERS: "0", BROOD_SNAPSHOT_CACHE: "0" });
    await drain(a);
    await drain(b);
    await cluster.settled();
    let mostBytes = 0;
    const watch = setInterval(() => mostBytes = Math.max(mostBytes, directoryBytes(`${c.dataDir}/blocks`)), 200);
    onTestFinished(() => clearInterval(watch));

    const catalogue = [];
    const source = await createVia(c);
    for (const name of ["one", "two", "three"]) {
      const digest = await output(source, "head -c 10M /dev/urandom > data && sync && cksum < data");
      catalogue.push({ digest, ...await source.createSnapshot({ name }) });
    }
    await source.kill();
    // The node that made them lets go of its copies.
    await eventually(() => {
      const own = [...Deno.readDirSync(`${c.dataDir}/layers`)].filter(({ name }) => !name.endsWith(".working-set")).map(
        ({ name }) => Deno.statSync(`${c.dataDir}/layers/${name}`),
      );
      expect(own.filter(({ nlink }) => nlink === 1)).toEqual([]);
    }, 120_000);

    for (const { snapshotId, digest } of catalogue) {
      const sandbox = await createVia(c, snapshotId);
      expect(await output(sandbox, "dd if=data iflag=direct bs=1M status=none | cksum")).toBe(digest);
      await sandbox.kill();
    }
    expect(mostBytes).toBeGreaterThan(bound / 2);
    expect(mostBytes).toBeLessThanOrEqual(bound);
  });
});
