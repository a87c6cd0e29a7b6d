import { Secret } from "e2b";
import { expect, test } from "vitest";
import { useServer } from "../support/server.ts";

const server = useServer();

test("the SDK creates, updates, lists and destroys secrets", async () => {
  const created = await Secret.create("GitHub", "one", { metadata: { owner: "ci" } });
  expect(created).toMatchObject({ secretId: expect.stringMatching(/^sec_/), name: "github", version: 1 });
  await expect(Secret.create("GITHUB", "again")).rejects.toThrow("already a secret named github");
  expect(await Secret.update(created.secretId, "two")).toMatchObject({ version: 2, metadata: { owner: "ci" } });
  expect(await Secret.update("github", "three", { metadata: {} })).toMatchObject({ version: 3, metadata: {} });

  await Secret.create("second", "value");
  const pages = Secret.list({ limit: 1 });
  expect([await pages.nextItems(), await pages.nextItems()]).toMatchObject([
    [{ name: "second" }],
    [{ name: "github" }],
  ]);
  expect(pages.hasNext).toBe(false);
  expect([await Secret.destroy("github"), await Secret.destroy("github")]).toEqual([true, false]);
  await expect(Secret.getInfo("github")).rejects.toThrow("not found");
});

test("a create can be repeated with its key, and a placeholder can be left out", async () => {
  const create = (key) =>
    server.request(
      "POST",
      "/secrets",
      { name: "once", value: "v", randomizedPlaceholder: true },
      { "Idempotency-Key": key },
    );
  const [first, repeat, other] = [await create("a"), await create("a"), await create("b")];
  expect([repeat.body, other.status]).toEqual([first.body, 409]);
  expect(first.body.placeholder).toMatch(/^\$\{e2b\.secrets\.v2\.\w{40}\}$/);
  expect(first.headers.get("Cache-Control")).toBe("no-store");
  expect(await server.expect(200, "GET", "/secrets/once?includePlaceholder=false")).not.toHaveProperty("placeholder");
});

const sandboxWith = (fields) => ["/v2/sandboxes", { templateID: "base", ...fields }];
const proxied = (fields) => sandboxWith({ network: { egressProxy: { address: "203.0.113.1:1", ...fields } } });
const tokens = (count, tokenType = "JWT-SVID") =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`t${at}`, { audience: "a", tokenType }]));

test.each([
  [/cannot start with sec_/, "/secrets", { name: "SEC_a", value: "hunter2" }],
  [/name/, "/secrets", { name: "a.b", value: "hunter2" }],
  [/64 KiB/, "/secrets", { name: "a", value: "hunter2".repeat(10_000) }],
  [/metadata/, "/secrets", { name: "a", value: "hunter2", metadata: { a: "é".repeat(513) } }],
  [
    /line break/,
    ...sandboxWith({ network: { rules: { "a.test": [{ transform: { headers: { a: "hunter2\nb" } } }] } } }),
  ],
  [/no username/, ...proxied({ password: "hunter2" })],
  [/not enabled/, ...proxied({ tls: { enabled: false, serverName: "a" } })],
  [/PEM/, ...proxied({ tls: { enabled: true, caCert: "hunter2" } })],
  [/closed to sandboxes/, ...proxied({ address: "127.0.0.1:1080" })],
  [/closed to sandboxes/, ...sandboxWith({ network: { dnsServers: ["127.0.0.1"] } })],
  [/IPv4 address/, ...sandboxWith({ network: { dnsServers: ["dns.test"] } })],
  [/more than 5 tokens/, ...sandboxWith({ iam: { tokens: tokens(6) } })],
  [/tokenType/, ...sandboxWith({ iam: { tokens: tokens(1, "X509") } })],
])("a 400 says %s, and repeats no credential", async (message, path, body) => {
  const answer = await server.expect(400, "POST", path, body);
  expect(answer.message).toMatch(message);
  expect(answer.message + server.output).not.toContain("hunter2");
});

test("a sandbox's details show its proxy without the password, until an update leaves it out", async () => {
  const { sandboxID } = await server.expect(201, "POST", ...proxied({ username: "me", password: "hunter2" }));
  const proxyNow = async () => (await server.expect(200, "GET", `/sandboxes/${sandboxID}`)).network.egressProxy;
  expect(await proxyNow()).toEqual({ address: "203.0.113.1:1", username: "me" });
  await server.expect(204, "PUT", `/sandboxes/${sandboxID}/network`, {});
  expect(await proxyNow()).toBeUndefined();
});
