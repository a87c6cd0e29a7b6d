/** Header rules in a cluster. Its nodes reach one site, on the test's own address. */
import { Secret } from "e2b";
import https from "node:https";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connectVia, createVia, describeVia, output, startCluster } from "../cluster/rig.ts";
import { issueCertificate } from "../support/internet-certificates.ts";
import { serveDns } from "../support/internet-dns.ts";

const SITE = "203.0.113.1";
const directory = Deno.makeTempDirSync();
const { caFile, certFile, keyFile } = await issueCertificate(directory, ["api.test"]);
const settings = () => ({ BROOD_SECRET_KEYS: "k".repeat(32), BROOD_DNS_SERVERS: SITE, NODE_EXTRA_CA_CERTS: caFile });
let cluster;
beforeAll(async () => void (cluster = await startCluster({ settings })), 900_000);
afterAll(async () => {
  await cluster[Symbol.asyncDispose]();
  await Deno.remove(directory, { recursive: true });
});

test("a rule, its secret and the record of egress follow a sandbox to another node", async () => {
  const { a, b, c } = cluster;
  const tls = { cert: Deno.readTextFileSync(certFile), key: Deno.readTextFileSync(keyFile) };
  await using _site = https.createServer(tls, ({ headers }, response) => response.end(headers.key)).listen(443);
  using _dns = serveDns(SITE, { "api.test": SITE });

  await Secret.create("key", "value", c.sdkOptions);
  const rules = { "api.test": [{ transform: { headers: { key: Secret.fill("key") } } }] };
  const sandbox = await createVia(b, "base", { network: { rules } });
  expect(await output(sandbox, "curl -sS https://api.test/")).toBe("value");

  const { nodeID } = await describeVia(a, sandbox);
  await a.expect(200, "POST", `/nodes/${nodeID}/drain`);
  expect((await describeVia(a, sandbox)).nodeID).not.toBe(nodeID);
  expect(await output(await connectVia(a, sandbox), "curl -sS https://api.test/")).toBe("value");
  await expect.poll(() => c.expect(200, "GET", `/sandboxes/${sandbox.sandboxId}/egress`), { timeout: 10_000 })
    .toMatchObject({ entries: expect.arrayContaining([expect.objectContaining({ secret: "key", count: 2 })]) });
}, 600_000);
