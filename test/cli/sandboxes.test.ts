/** The `brood` command, as a process, against a real server. */
import { randomBytes } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { run } from "../../vmm/sys/run.ts";
import { useServer } from "../support/server.ts";
import { BROOD, broodWith, launch } from "./brood.ts";
import { scratchDir } from "./scratch.ts";

const server = useServer();
// As on the server's own machine: no URL and no key.
const env = () => ({ BROOD_DATA_DIR: server.dataDir });
const brood = broodWith(env);
const failure = (stderr) => ({ code: 1, stderr: expect.stringMatching(stderr) });

let id;
beforeAll(async () => {
  id = await brood("start", "-d", "-e", "GREETING=hi there", "-m", "a b=c&d%20");
});

describe("exec", () => {
  test("passes arguments unchanged, and returns both outputs and the exit code", async () => {
    const args = [
      "sh",
      "-c",
      "printf \"[%s]\" \"$GREETING\" \"$@\"; echo oops >&2; exit 7",
      "sh",
      "a  b",
      "$HOME",
      "",
      "--help",
    ];
    expect(await brood.attempt(["exec", id.slice(0, 6), ...args]))
      .toMatchObject({ code: 7, stdout: "[hi there][a  b][$HOME][][--help]", stderr: "oops\n" });
  });

  test("gives one string to the shell, with a user, a directory and a Windows env file", async () => {
    const envFile = `${scratchDir()}/.env`;
    Deno.writeTextFileSync(envFile, `\ufeffA="one two" \r\nB=3\r\n`);
    expect(
      await brood(
        "exec",
        "-u",
        "root",
        "-w",
        "/etc",
        "--env-file",
        envFile,
        "-e",
        "B=4",
        id,
        "echo $(whoami) $PWD $A $B",
      ),
    )
      .toBe("root /etc one two 4");
  });

  test("carries binary data both ways", async () => {
    const input = randomBytes(3_000_000);
    const { code, bytes } = await brood.attempt(["exec", id, "cat"], { input });
    expect(code).toBe(0);
    expect(bytes.equals(input)).toBe(true);
  });

  test("streams, and Ctrl-C ends the command in the sandbox", async () => {
    const running = brood.start(["exec", id, "echo started; exec sleep 4321"]);
    await running.shows("started");
    running.signal("SIGINT");
    expect((await running.ended).code).toBe(143);
    expect((await brood.attempt(["exec", id, "pgrep", "-x", "sleep"])).code).toBe(1);
  });

  test("ends quietly, and ends the command, when its reader has seen enough", async () => {
    const pipeline = launch(["bash", "-c", `yes | "$0" exec ${id} yes | head -1`, BROOD], { env: env(), input: "" });
    expect(await pipeline.ended).toMatchObject({ code: 0, stdout: "y\n", stderr: "" });
    expect((await brood.attempt(["exec", id, "pgrep", "-x", "yes"])).code).toBe(1);
  });

  test("names a user or a sandbox that does not exist", async () => {
    expect(await brood.attempt(["exec", "-u", "nemo", id, "true"])).toMatchObject(failure(/nemo/));
    expect(await brood.attempt(["exec", "nosuchbox", "true"])).toMatchObject(
      failure(/no sandbox "nosuchbox"\n.*brood ls/),
    );
  });
});

describe("cp", () => {
  const describeTree =
    `find . -printf '%y %m %n %p %l\\n' -type f -printf '%s %Ts\\n' -exec md5sum {} ';' | sed 's/^d \\([0-9]*\\) [0-9]*/d \\1/' | LC_ALL=C sort`;

  test("a tree goes in and comes out with its modes, times and links", async () => {
    const dir = scratchDir();
    await run([
      "sh",
      "-ec",
      `mkdir -p tree/empty tree/locked && cd tree
      head -c 2000000 /dev/urandom > 'a b+%20#"名前🐣'; : > blank; echo x > ${"long".repeat(50)}; echo y > locked/in
      echo '#!/bin/sh' > run; chmod 751 run; touch -d 2001-02-03 run; chmod 500 locked; chmod 777 empty
      ln run hard; ln -s run relative; ln -s /etc/passwd absolute; ln -s ../nowhere dangling`,
    ], { cwd: dir });
    const original = await run(["sh", "-c", describeTree], { cwd: `${dir}/tree` });

    await brood("cp", `${dir}/tree`, `${id}:`);
    expect(`${await brood("exec", "-w", "tree", id, describeTree)}\n`).toBe(original);
    expect(await brood("exec", id, "stat -c %U tree/run")).toBe("user");
    await brood("cp", `${id}:tree`, `${dir}/back`);
    expect(await run(["sh", "-c", describeTree], { cwd: `${dir}/back` })).toBe(original);
  });

  test("a file can be renamed, and dir/. means its contents", async () => {
    const [from, to] = [scratchDir(), scratchDir()];
    Deno.writeTextFileSync(`${from}/one`, "1");
    await brood("cp", `${from}/.`, `${id}:/tmp`);
    await brood("cp", `${from}/one`, `${id}:/tmp/-two`);
    await brood("cp", `${id}:/tmp/-two`, to);
    await brood("cp", `${id}:/tmp/one`, `${to}/three`);
    expect(await run(["grep", "-r", "", "--", "-two", "three"], { cwd: to })).toBe("-two:1\nthree:1\n");
    expect(await brood("exec", id, "stat -c %a /tmp")).toBe("1777");
  });

  test("failures name the path and the remedy", async () => {
    expect(await brood.attempt(["cp", `${id}:absent`, scratchDir()])).toMatchObject(
      failure(/no absent in the sandbox/),
    );
    expect(await brood.attempt(["cp", BROOD, `${id}:absent/x`])).toMatchObject(failure(/no directory absent/));
    expect(await brood.attempt(["cp", BROOD, `${id}:/etc`])).toMatchObject(failure(/Permission denied[^]*--user root/));
  });
});

describe("on a terminal", () => {
  test("start opens a shell that follows the window, takes Ctrl-C and returns its status", async () => {
    const terminal = brood.onTerminal(["start", "--rm"]);
    await terminal.shows(/\$ $/);
    terminal.type("echo id=$E2B_SANDBOX_ID size=$(stty size)\r");
    await terminal.shows("size=24 80");
    terminal.resize();
    terminal.type("until [ $(tput cols) = 132 ]; do :; done; sh -c 'echo size=$(stty size); exec sleep 999'\r");
    await terminal.shows("size=43 132");
    terminal.type("\x03");
    await terminal.shows(/\^C[^]*\$ $/);
    terminal.type("exit 3\r");

    const { code, stdout } = await terminal.ended;
    expect(code).toBe(3);
    expect(stdout).toContain("[terminal restored]");
    expect(await brood.json("inspect", stdout.match(/id=(\w+) size=24/)[1])).toMatchObject({ reason: "killed" });
  });

  test("connect says why its sandbox went away, and restores the terminal", async () => {
    const doomed = await brood("start", "-d");
    const terminal = brood.onTerminal(["connect", doomed]);
    await terminal.shows(/\$ $/);
    await brood("rm", doomed);
    expect(await terminal.ended).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/has ended \(killed[^]*restored/),
    });
  });

  test("ls is a table, whose text cannot drive the terminal, and NO_COLOR is obeyed", async () => {
    const marked = await brood("start", "-d", "-m", "note=\x1b]0;owned\x07");
    const table = (await brood.onTerminal(["ls"], { NO_COLOR: "1" }).ended).stdout;
    expect(table).toMatch(new RegExp(`^ID +TEMPLATE +STATE[^]*${id} +base +running`));
    expect(table).toContain("note=\\x1b]0;owned\\x07");
    expect(table).not.toContain("\x1b");
    expect((await brood.onTerminal(["ls"]).ended).stdout).toContain("\x1b[1mID");
    await brood("rm", marked);
  });
});

test("ls is JSON in a pipe, and filters by labels of any spelling", async () => {
  expect(await brood.json("ls", "-m", "a b=c&d%20")).toMatchObject([{ sandboxID: id, metadata: { "a b": "c&d%20" } }]);
  expect(await brood("ls", "-q", "-m", "a b=c")).toBe("");
  expect(await brood("__complete", "--", "pause", id.slice(0, 6))).toBe(id);
});

test("start warns of an allowed domain that restricts nothing", async () => {
  const { code, stdout, stderr } = await brood.attempt(["start", "-d", "--allow-out", "site.test"]);
  await brood("rm", stdout.trim());
  expect([code, stderr]).toEqual([0, expect.stringMatching(/Warning: .*0\.0\.0\.0\/0/)]);
});

test("fork, pause, resume, timeout and rm", async () => {
  await brood("exec", id, "echo inherited > /dev/shm/mark");
  const [first, second] = (await brood("fork", "-n", "2", id)).split("\n");
  expect(await brood("ls", "--table")).toMatch(
    new RegExp(`${id} .*\n├─ (${first}|${second}) .*\n└─ (${first}|${second}) `),
  );

  await brood("pause", first, second);
  expect(await brood.attempt(["pause", first])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("already paused"),
  });
  await brood("resume", first);
  expect(await brood("ls", "-q", "--state", "paused")).toBe(second);
  expect(await brood("exec", second, "cat /dev/shm/mark")).toBe("inherited");

  await brood("timeout", first, "2d");
  const hoursLeft = (Date.parse((await brood.json("inspect", first)).endAt) - Date.now()) / 3_600_000;
  expect(Math.round(hoursLeft)).toBe(48);

  expect(await brood.attempt(["rm", first, "nosuchbox", second])).toMatchObject(failure(/nosuchbox/));
  expect(await brood("ls", "-q")).toBe(id);
  expect(await brood.attempt(["exec", first, "true"])).toMatchObject(failure(/has ended \(killed/));
  expect(await brood.json("inspect", first.slice(0, 6))).toMatchObject({ sandboxID: first, reason: "killed" });
});

test("snapshot and rollback", async () => {
  await brood("exec", id, "echo before > state");
  const snapshotID = await brood("snapshot", id, "--name", "good");
  await brood("exec", id, "echo after > state");
  await brood("rollback", id, "good");
  expect(await brood("exec", id, "cat state")).toBe("before");
  expect(await brood.json("snapshot", "ls", id)).toMatchObject([{ snapshotID }]);
  await brood("snapshot", "rm", snapshotID.slice(0, 8));
  expect(await brood.json("snapshot", "ls")).toEqual([]);
  expect(await brood.json("gc", "--json")).toHaveProperty("bytesFreed");
});

test("logs --follow prints each entry once, and ends with the sandbox", async () => {
  const watched = await brood("start", "-d");
  const following = brood.start(["logs", "-f", watched]);
  await following.shows(/\n/);
  await brood("pause", watched);
  await brood("rm", watched);
  const { code, stdout } = await following.ended;
  expect(code).toBe(0);
  expect(stdout).toMatch(/paused/i);
  expect(stdout).toBe(`${await brood("logs", watched)}\n`);
});

test("a key is created, saved by auth, used, and revoked", async () => {
  const { E2B_API_URL } = await brood.json("env", "--json");
  const key = await brood("key", "create", "ci", "--team", "research");
  const home = scratchDir();
  const elsewhere = broodWith(() => ({ XDG_CONFIG_HOME: home }));

  expect(await elsewhere.attempt(["auth", E2B_API_URL], { input: "e2b_0bad\n" })).toMatchObject(
    failure(/does not accept/),
  );
  const prompt = elsewhere.onTerminal(["auth", E2B_API_URL]);
  await prompt.shows("API key: ");
  prompt.type(`${key}\r`);
  expect(await prompt.ended).toMatchObject({ code: 0, stdout: expect.not.stringContaining(key) });
  expect(Deno.statSync(`${home}/brood/client.env`).mode & 0o777).toBe(0o600);

  expect(await elsewhere("env")).toContain(`export E2B_API_KEY=${key}`);
  expect(await elsewhere.json("ls")).toEqual([]);
  expect(await elsewhere.attempt(["key", "ls"])).toMatchObject(failure(/admin/));
  const listed = (await brood.json("key", "ls")).find(({ name }) => name === "ci");
  await brood("key", "rm", listed.id.slice(0, 8));
  expect(await elsewhere.attempt(["ls"])).toMatchObject(failure(/does not accept the key in .*client.env/));
});

test("node ls and template ls show this server", async () => {
  expect(await brood.json("node", "ls")).toMatchObject([{ status: "ready" }]);
  expect(await brood("template", "ls", "--table")).toMatch(/^base +\S+ +ready/m);
});
