/** Volumes in a cluster of three. Node A keeps its own, and B and C have a directory in common. */
import { Volume } from "e2b";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connectVia, createVia, describeVia, output, startCluster } from "../cluster/rig.ts";
import { eventually } from "../support/server.ts";

let cluster, a, b, c;
const sharedDir = Deno.makeTempDirSync({ prefix: "brood-volumes-" });
beforeAll(async () => {
  const settings = (id) => ({ BROOD_VOLUME_SIZE: "16MiB", ...id !== "a" && { BROOD_VOLUMES_DIR: sharedDir } });
  ({ a, b, c } = cluster = await startCluster({ settings }));
}, 900_000);
afterAll(async () => {
  await cluster[Symbol.asyncDispose]();
  await Deno.remove(sharedDir, { recursive: true });
});

const createVolume = (node, name) => Volume.create(name, node.sdkOptions);
const via = ({ url }) => ({ apiUrl: url });
const drain = async (node) => {
  await node.expect(200, "POST", `/nodes/${node.id}/drain`);
  await cluster.settled();
};

test("a sandbox starts beside its volume, and keeps a file on it open when it moves to another node", async () => {
  const volume = await createVolume(a, "local");
  await volume.writeFile("/log", "through b\n", via(b));
  const sandbox = await createVia(b, "base", { volumeMounts: { "/v": volume } });
  expect((await describeVia(b, sandbox)).nodeID).toBe("a");
  const script = "exec 3>>/v/log; until [ -e go ]; do sleep 0.5; done; echo moved >&3";
  await (await sandbox.commands.run(script, { background: true, timeoutMs: 0 })).disconnect();

  await drain(a);
  expect((await describeVia(b, sandbox)).nodeID).not.toBe("a");
  await output(await connectVia(b, sandbox), "touch go");
  await eventually(async () => expect(await volume.readFile("/log", via(c))).toBe("through b\nmoved\n"));

  await Volume.destroy(volume.volumeId, c.sdkOptions);
  await eventually(async () => expect(await output(sandbox, "cat /v/log 2>&1; true")).toContain("Input/output error"));
  await sandbox.kill();
}, 600_000);

test("only another node may ask for a volume's NFS connection", async () => {
  const { volumeId } = await createVolume(a, "private");
  const { hostname, port } = new URL(a.url);
  using socket = await Deno.connect({ hostname, port: Number(port) });
  const head =
    `GET /cluster/volumes/${volumeId}/write HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: nfs\r\n\r\n`;
  await socket.write(new TextEncoder().encode(head));
  const answer = new Uint8Array(12);
  await socket.read(answer);
  expect(new TextDecoder().decode(answer)).toBe("HTTP/1.1 404");
});

test(
  "a drive volume is filled on one node and read on another, and shared storage outlives the node that served it",
  async () => {
    await drain(c);
    const volume = await createVolume(b, "common");
    await b.expect(201, "POST", "/volumes", { name: "drive", sizeMB: 64 });
    const volumeMounts = { "/v": volume, "/d": "drive" };
    const first = await createVia(b, "base", { volumeMounts });
    await output(first, "echo on b | tee /v/note /d/note");
    await first.kill();
    await cluster.allUploaded();

    await c.expect(204, "DELETE", "/nodes/c/drain");
    await b.stop();
    await cluster.settled();
    expect(await output(await createVia(c, "base", { volumeMounts }), "cat /v/note /d/note")).toBe("on b\non b");
  },
  900_000,
);
