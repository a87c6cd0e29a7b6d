/** Requests in AgentENV's form: its headers, and the prefix `/proxy`. */
import { expect, test } from "vitest";
import { startRig } from "./rig.ts";

const theirs = (id, port = 8000) => ({ "x-agentenv-sandbox-id": id, "x-agentenv-target-port": port });
const echo = ({ url, headers }, response) => response.end(JSON.stringify({ url, headers }));

test.each([
  ["/proxy/a/b?c=d", theirs("one"), "/a/b?c=d"],
  ["/proxy?c", theirs("one"), "/?c"],
  ["/proxying", theirs("one"), "/proxying"],
  ["/proxy/health", { "e2b-sandbox-id": "one", "e2b-sandbox-port": 49983 }, "/health"],
  ["/proxy/3000", { "e2b-sandbox-id": "one", "e2b-sandbox-port": 8000 }, "/proxy/3000"],
])("%s with %j reaches the guest as %s", async (path, headers, url) => {
  const { addGuest, send } = await startRig();
  const guest = addGuest("one");
  for (const port of [8000, 49983]) await guest.http(port, echo);
  expect(JSON.parse((await send({ path, headers })).text).url).toBe(url);
});

test("the guest sees neither the routing headers, nor a token or a key that is not its own", async () => {
  const { addGuest, send } = await startRig();
  await addGuest("one", { accessToken: "token" }).http(8000, echo);
  const seen = async (headers) =>
    Object.keys(JSON.parse((await send({ headers: { ...theirs("one"), ...headers } })).text).headers);
  expect(await seen({ "x-api-key": "the server's", "x-access-token": "token" })).toEqual(["host", "connection"]);
  expect(await seen({ "x-api-key": "the guest's" })).toContain("x-api-key");
});

test.each([
  ["no id", "/proxy/health", {}, 400],
  ["no port", "/", { "x-agentenv-sandbox-id": "one" }, 400],
  ["an unknown sandbox", "/", theirs("absent"), 404],
  ["a paused sandbox", "/", theirs("paused"), 410],
  ["no traffic token", "/", theirs("one"), 401],
  ["no token for envd's health", "/health", theirs("one", 49983), 401],
])("a request with %s is refused as AgentENV would", async (_what, path, headers, status) => {
  const { addGuest, send } = await startRig();
  addGuest("one", { accessToken: "a", trafficAccessToken: "b" });
  expect((await send({ path, headers })).status).toBe(status);
});
