/** `brood ssh` and `port-forward`, with OpenSSH's clients and rsync, into an image that has only busybox. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { dirname } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../vmm/sys/bytes.ts";
import { busyboxEntries, imageOf, layerOf, writeLayout } from "../support/image-fixtures.ts";
import { eventually, useServer } from "../support/server.ts";
import { BROOD, broodWith, launch } from "./brood.ts";
import { scratchDir } from "./scratch.ts";

const server = useServer();
const brood = broodWith(() => server.env);
const dir = Deno.makeTempDirSync({ prefix: "brood-ssh-" });
const config = `${dir}/config`;
const BYTES = randomBytes(3 * 2 ** 20);
let id;

beforeAll(async () => {
  id = await brood("start", "-d", `oci:${writeLayout(`${dir}/image`, imageOf([layerOf(busyboxEntries())]))}`);
  Deno.writeTextFileSync(config, await brood("ssh", "--config"));
});
afterAll(() => Deno.remove(dir, { recursive: true }));

const start = (argv, options) =>
  launch(argv, { env: { ...server.env, PATH: `${dirname(BROOD)}:${Deno.env.get("PATH")}` }, ...options });

test("brood ssh passes input, output and the exit code, as the user that is named", async () => {
  expect(await brood.attempt(["ssh", `nobody@${id.slice(0, 5)}`, "id -un; cat >&2; exit 3"], { input: "typed" }))
    .toMatchObject({ code: 3, stdout: "nobody\n", stderr: "typed" });
});

test("plain ssh gets a terminal, and hangs up on its shell without ending what that left running", async () => {
  const ssh = start(["ssh", "-F", config, "-tt", `${id}.brood`]);
  ssh.child.stdin.write("setsid sleep 777 & echo $$ >/tmp/shell; tty\n");
  await ssh.shows(/\/dev\/pts\/\d/);
  ssh.signal("SIGTERM");
  await eventually(async () => expect(await brood("exec", id, "ls /proc | grep -cxf /tmp/shell || true")).toBe("0"));
  expect(await brood("exec", id, "ps | grep -c 'slee[p] 777'")).toBe("1");
});

test("scp and rsync copy both ways", async () => {
  const cwd = scratchDir();
  Deno.writeFileSync(`${cwd}/sent`, BYTES);
  const succeed = async (...argv) => expect(await start(argv, { cwd }).ended).toMatchObject({ code: 0, stderr: "" });
  await succeed("scp", "-F", config, "sent", `${id}.brood:/tmp/there`);
  await succeed("rsync", "-a", "-e", `ssh -F ${config}`, `${id}.brood:/tmp/there`, "back");
  expect(sha256(Deno.readFileSync(`${cwd}/back`))).toBe(sha256(BYTES));
});

async function ask(port, bytes) {
  const socket = connect({ host: "127.0.0.1", port, allowHalfOpen: true });
  await once(socket, "connect");
  return String(await buffer(socket.end(bytes)));
}

test("port-forward and ssh -L reach a port, pass on the end of the input, and say when it is closed", async () => {
  await brood("exec", id, "nc -ll -p 7000 -e sha256sum >/dev/null 2>&1 &");
  const forward = brood.start(["port-forward", id, "17000:7000", "17001:7001"]);
  const ssh = start(["ssh", "-F", config, "-N", "-L", "127.0.0.1:17002:localhost:7000", `${id}.brood`]);
  onTestFinished(() => ssh.signal("SIGTERM"));
  await forward.shows(/127.0.0.1:17001 -> 7001/);
  expect(await ask(17000, BYTES)).toBe(`${sha256(BYTES)}  -\n`);
  expect(await eventually(() => ask(17002, BYTES))).toBe(`${sha256(BYTES)}  -\n`);
  expect(await ask(17001, "")).toBe("");
  await brood("rm", id);
  expect(await forward.ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing listens on the sandbox's port 7001.*has ended/s),
  });
});
