/** Secrets, header rules and the record of egress, as the SDK and real guests meet them. */
import { Sandbox, Secret } from "e2b";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { broodWith } from "../cli/brood.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { OTHER_SITE, PRIVATE_SITE, SITE } from "../support/internet.ts";
import { eventually } from "../support/server.ts";
import { useSecretServer, withHeaders } from "./rig.ts";

const rig = useSecretServer();
const { server, headersFrom } = rig;
const brood = broodWith(() => server.env);
const create = (network, options = {}) => Sandbox.create({ ...PATIENT, network, ...options });
const egressOf = ({ sandboxId }) => server.expect(200, "GET", `/sandboxes/${sandboxId}/egress`);

test("a secret is used through a fork, a pause and a crash, and is found nowhere", async () => {
  const [value, decoy] = [crypto.randomUUID(), crypto.randomUUID()];
  await Secret.create("model", value);
  const parent = await create(withHeaders({ Authorization: `Bearer ${Secret.fill("model")}` }));
  await sh(parent, `echo ${decoy} >/dev/shm/decoy`);
  expect((await headersFrom(parent)).authorization).toBe(`Bearer ${value}`);
  const [child] = await forkAll(parent, 1);
  await child.pause();
  await child.connect(PATIENT);
  await server.stop("SIGKILL");
  await server.start();
  for (const sandbox of [parent, child]) {
    expect((await headersFrom(sandbox)).authorization).toBe(`Bearer ${value}`);
    await sandbox.pause();
  }

  const filesWith = (text) => run(["sh", "-c", "grep -rlaF -D skip \"$0\" \"$1\"; true", text, server.dataDir]);
  const dump = await run(["pg_dump", "--host", `${server.dataDir}/postgres`, "--username=brood", "postgres"]);
  const answers = await Promise.all(
    ["/secrets", "/metrics", ...["", "/logs", "/egress"].map((route) => `/sandboxes/${child.sandboxId}${route}`)]
      .map((path) => server.expect(200, "GET", path)),
  );
  // The search does see into guests' memory and the database.
  expect(await filesWith(decoy)).toContain("/layers/");
  expect(dump).toContain("e2b.secrets.model");
  expect(await filesWith(value)).toBe("");
  for (const text of [dump, server.output, JSON.stringify(answers)]) expect(text).not.toContain(value);
  expect(dump).not.toContain("PRIVATE KEY");
});

test("a new version arrives within 5 seconds, and with a deleted secret the header is left out", async () => {
  await Secret.create("changing", "first");
  const sandbox = await create(withHeaders({ key: Secret.fill("changing") }));
  expect((await headersFrom(sandbox)).key).toBe("first");
  await Secret.update("changing", "second");
  await sleep(5000);
  expect((await headersFrom(sandbox)).key).toBe("second");
  await Secret.destroy("changing");
  await sleep(5000);
  expect((await headersFrom(sandbox)).key).toBeUndefined();
  expect((await egressOf(sandbox)).entries.filter(({ kind }) => kind === "header")).toMatchObject([
    { host: "api.test", secret: "changing", allowed: false, detail: "No such secret or token was found", count: 1 },
    { host: "api.test", secret: "changing", allowed: true, count: 2 },
  ]);
});

test("a rule reaches neither another team's secret, nor by name one that has a random placeholder", async () => {
  const { key } = await server.expect(201, "POST", "/api-keys", { name: "other", team: "other" });
  await Secret.create("theirs", "value", { apiKey: key });
  const random = { name: "random", value: "value", randomizedPlaceholder: true };
  const { placeholder } = await server.expect(201, "POST", "/secrets", random);
  const sandbox = await create(withHeaders({ a: Secret.fill("theirs"), b: Secret.fill("random"), c: placeholder }));
  const { a, b, c } = await headersFrom(sandbox, `-H 'c: ${placeholder}'`);
  expect([a, b, c]).toEqual([undefined, undefined, "value"]);
  expect((await sandbox.getInfo()).network.rules)
    .toEqual(withHeaders({ a: Secret.fill("theirs"), b: Secret.fill("random") }).rules);
});

test("at a live update a guest with no CA bundle gets one, and certifi gets the certificate too", async () => {
  const sandbox = await create();
  const certifi = "/usr/local/lib/python3/dist-packages/certifi";
  await sh(sandbox, `rm -r /etc/ssl/certs; mkdir -p ${certifi}; : >${certifi}/cacert.pem`, { user: "root" });
  await sandbox.updateNetwork(withHeaders({ key: "value" }), PATIENT);
  expect((await headersFrom(sandbox)).key).toBe("value");
  expect((await headersFrom(sandbox, `--cacert ${certifi}/cacert.pem`)).key).toBe("value");
  expect(Number(await sh(sandbox, "grep -c BEGIN $SSL_CERT_FILE"))).toBeGreaterThan(100);
});

test("an identity token names its sandbox and run, and a JWT library verifies it", async () => {
  const iam = { tokens: { cloud: { audience: "https://cloud.example", tokenType: "JWT-SVID" } } };
  const parent = await create(withHeaders({ token: "${e2b.identity.tokens.cloud}" }), { iam });
  const { issuer, jwks_uri } = await (await fetch(`${server.url}/.well-known/openid-configuration`)).json();
  const claimsOf = async (sandbox) =>
    (await jwtVerify((await headersFrom(sandbox)).token, createRemoteJWKSet(new URL(jwks_uri)), {
      issuer,
      audience: "https://cloud.example",
    })).payload;

  const first = await claimsOf(parent);
  expect(first.sub).toBe(`spiffe://127.0.0.1/default/${parent.sandboxId}/${first.execution_id}`);
  expect(first.exp - first.iat).toBe(900);
  const [child] = await forkAll(parent, 1);
  expect((await claimsOf(child)).sandbox_id).toBe(child.sandboxId);
  await parent.pause();
  await parent.connect(PATIENT);
  expect((await claimsOf(parent)).execution_id).not.toBe(first.execution_id);
});

test("the record of egress adds up over pauses, outlives its sandbox, and is bounded", async () => {
  const sandbox = await create({ denyOut: [OTHER_SITE] });
  const visit = () => sh(sandbox, `curl -s site.test; curl -s other.test; curl -s ${PRIVATE_SITE}; true`);
  await visit();
  await sandbox.pause();
  await sandbox.connect(PATIENT);
  await visit();
  await sandbox.kill();
  expect((await egressOf(sandbox)).entries.filter(({ kind }) => kind === "connection")).toMatchObject([
    { host: PRIVATE_SITE, port: 80, allowed: false, rule: "operator", count: 2 },
    { host: "other.test", address: OTHER_SITE, allowed: false, rule: `denyOut: ${OTHER_SITE}/32`, count: 2 },
    { host: "site.test", address: SITE, allowed: true, rule: "default", count: 2 },
  ]);
  expect((await brood.onTerminal(["egress", sandbox.sandboxId.slice(0, 8)]).ended).stdout).toMatch(
    /tcp +other\.test:80 +denied +denyOut: /,
  );

  const noisy = await create();
  for (const first of [1000, 2000]) {
    await sh(noisy, `for port in {${first}..${first + 600}}; do echo >/dev/udp/${SITE}/$port; done`);
    await egressOf(noisy);
  }
  expect(await egressOf(noisy)).toMatchObject({ isFull: true, entries: { length: 1000 } });
});

test("exposeLocalhostPorts: false hides a server on the guest's loopback", async () => {
  const body = { templateID: "base", network: { exposeLocalhostPorts: false } };
  const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", body);
  const serve = (address) => `/.brood/bin/busybox httpd -p ${address} -h /etc`;
  await sh(await Sandbox.connect(sandboxID, PATIENT), `${serve("127.0.0.1:3000")}; ${serve(3001)}`);
  const statusOf = async (port) =>
    (await server.request("GET", "/hosts", undefined, { "E2b-Sandbox-Id": sandboxID, "E2b-Sandbox-Port": port }))
      .status;
  await eventually(async () => expect([await statusOf(3000), await statusOf(3001)]).toEqual([502, 200]));
});

test("the command sets a secret from a pipe, and starts a sandbox that uses it", async () => {
  for (const input of ["old\n", "\ufefftyped\r\n"]) {
    expect((await brood.attempt(["secret", "set", "Piped"], { input })).stdout).toBe("${e2b.secrets.piped}\n");
  }
  expect((await brood.json("secret", "ls"))[0]).toMatchObject({ name: "piped", currentVersion: 2 });
  const id = await brood("start", "-d", "--header", "api.test Key: <${e2b.secrets.piped}>");
  expect((await headersFrom(await Sandbox.connect(id, PATIENT))).key).toBe("<typed>");
  await brood("secret", "rm", "piped");
  expect(await Secret.exists("piped")).toBe(false);
});

test("after the key is rotated, secrets open without the former one", async () => {
  await Secret.create("kept", "value");
  const sandbox = await create(withHeaders({ key: Secret.fill("kept") }));
  const keysPath = `${server.dataDir}/secret-keys`;
  const former = await Deno.readTextFile(keysPath);
  expect((await brood.json("secret", "rotate-key", "--json")).reencrypted).toBeGreaterThan(1);
  await server.stop("SIGUSR2");
  await Deno.writeTextFile(keysPath, (await Deno.readTextFile(keysPath)).replace(former, ""));
  await server.start();
  expect((await headersFrom(sandbox)).key).toBe("value");
});
