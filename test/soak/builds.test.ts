import { Sandbox, Template, waitForPort, waitForProcess, waitForURL } from "e2b";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { afterAll, expect, test } from "vitest";
import { withStandIns } from "../../api/templates/ready-checks.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { busyboxEntries, hostProgram, imageOf, layerOf } from "../support/image-fixtures.ts";
import { pythonPath } from "../support/programs.ts";
import { startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";

const registry = await startRegistry();
const server = useServer({ BROOD_REGISTRY_MIRRORS: registry.url }, { killAfterEach: true });
const context = mkdtempSync(`${tmpdir()}/brood-context-`);
afterAll(() => {
  registry.stop();
  rmSync(context, { recursive: true });
});

const extras = [
  { path: "etc/skel/.bashrc" },
  { path: "srv/site/kept", content: "old" },
  { path: "www", symlink: "srv" },
];
const standIn = layerOf([...busyboxEntries(), ...hostProgram("/bin/bash"), ...extras]);
await registry.push("library/stand-in:1", imageOf([standIn], { Env: ["PATH=/opt/bin:/bin", "FROM_IMAGE=yes"] }));

const files = { "tree/site/index.html": "hello", "tree/.hidden": "h", "a.conf": "a", "b.conf": "b", "it's $x": "odd" };
for (const [path, content] of Object.entries(files)) {
  mkdirSync(dirname(`${context}/${path}`), { recursive: true });
  writeFileSync(`${context}/${path}`, content);
}
symlinkSync("site/index.html", `${context}/tree/link`);

const SMALL = { cpuCount: 1, memoryMB: 256 };
const from = () => Template({ fileContextPath: context }).fromImage("stand-in:1");
const stdout = async (sandbox, command) => (await sandbox.commands.run(command, { timeoutMs: 0 })).stdout.trim();

async function build(template, name, options = {}) {
  const log = [];
  const onBuildLogs = ({ message }) => log.push(message);
  return { ...await Template.build(template, name, { ...SMALL, ...options, onBuildLogs }), log };
}

const app = (lastCommand = "cat /proc/sys/kernel/random/uuid >second") =>
  from()
    .runCmd("cat /proc/sys/kernel/random/uuid >first; echo from-a-step; sleep 9999 &")
    .setEnvs({ PATH: "/extra:$PATH", TEXT: "${FROM_IMAGE} $(id)", DIR: "/app" })
    .setWorkdir("$DIR/deep")
    .copy("tree", "/www")
    .copy("*.conf", "conf", { user: "root", mode: 0o600 })
    .copy("it's $x", "./", { gzip: false })
    .copy("a.conf", "renamed/as", { user: "1001" })
    .runCmd(lastCommand)
    .runCmd("mkdir -p /home/user/.config /usr/local/lib; rm /home/user/.bashrc; echo sudo:x:27:ann >>/etc/group", {
      user: "root",
    })
    .setUser("worker")
    .setStartCmd("echo $TEXT >/tmp/started; httpd -f -p 8000 -h /srv/site", waitForPort(8000));
const marks = async (name) => stdout(await Sandbox.create(name), "cat /home/user/first second");
let firstMarks;

test("the JS SDK builds a template from every kind of step", async () => {
  const { log } = await build(app(), "app");
  expect(log).toContain("from-a-step");
  expect(log).toContain("Every sandbox will see these variables: PATH FROM_IMAGE TEXT DIR");
  expect(log.join()).not.toContain("CACHED");

  const sandbox = await Sandbox.create("app");
  expect(await sandbox.getInfo()).toMatchObject(SMALL);
  expect(await stdout(sandbox, "echo \"$(whoami) $PWD $PATH $TEXT\"")).toBe(
    "worker /app/deep /extra:/opt/bin:/bin yes $(id)",
  );
  const paths = "/app /srv/site /srv/site/* /srv/.hidden /srv/link /www conf/* it* renamed/as /home/user/.bashrc";
  expect((await stdout(sandbox, `stat -c '%U %a %n' ${paths}`)).split("\n")).toEqual([
    "user 755 /app",
    "root 755 /srv/site",
    "user 644 /srv/site/index.html",
    "root 644 /srv/site/kept",
    "user 644 /srv/.hidden",
    "user 777 /srv/link",
    "root 777 /www",
    "root 600 conf/a.conf",
    "root 600 conf/b.conf",
    "user 644 it's $x",
    "worker 644 renamed/as",
    "user 644 /home/user/.bashrc",
  ]);
  expect(await stdout(sandbox, "stat -c '%u:%g %a' renamed/as /home/user/.config /usr/local/lib; id -Gn user"))
    .toBe("1001:1001 644\n1000:1000 755\n0:0 777\nuser sudo");
  // The start command runs on, and what a step left running does not.
  expect(await stdout(sandbox, "wget -qO- 127.0.0.1:8000; cat /tmp/started; pidof sleep; ls -A / | grep copy; true"))
    .toBe("helloyes $(id)");
  firstMarks = await marks("app");
});

test("an unchanged rebuild runs no step and fetches no layer", async () => {
  registry.requests.length = 0;
  const { log } = await build(app(), "app");
  expect(log).not.toContain("from-a-step");
  expect(await marks("app")).toBe(firstMarks);
  expect(registry.requests).toHaveLength(2);
});

test("a failed build names its step, shows its output and leaves the former build in service", async () => {
  const failure = await build(app("echo the-reason >&2; exit 3"), "app").catch((error) => error);
  expect(failure.message).toMatch(/^Step 8 failed: failed to run command .*exit status 3\nthe-reason$/);
  expect(await marks("app")).toBe(firstMarks);
});

test("a changed step is run again, under a new tag, and those before it are not", async () => {
  await build(app("echo changed >second"), "app:next");
  expect(await marks("app:next")).toBe(`${firstMarks.split("\n")[0]}\nchanged`);
  expect(await marks("app")).toBe(firstMarks);
});

test("Python's SDK describes a template, lists its builds and starts one by its id", async () => {
  const script = `
from e2b import Sandbox, Template, TemplateBuildStatus as Status
info, base = Template.get_info("app"), Template.get_info("base")
print(info.build_status.value, info.default_build.status.value, info.is_default, base.is_default, base.default_build.status.value)
pages = Template.list_builds("app", limit=3)
print([[(build.status.value, *build.tags) for build in pages.next_items()] for _ in range(2)], pages.has_next)
print(len(Template.list_builds("app", statuses=[Status.ERROR, Status.BUILDING]).next_items()))
[newest] = Template.list_builds("app", tags=["next", "absent"]).next_items()
print(Sandbox.create(f"app:{newest.build_id}").files.read("/app/deep/second"))`;
  expect((await run([pythonPath(), "-c", script])).trim().split("\n")).toEqual([
    "error ready False True ready",
    "[[('ready', 'next'), ('error',), ('ready', 'default')], [('ready',)]] False",
    "1",
    "changed",
  ]);
});

test.each(["newest-sdk", "old-sdk"])(
  "Python's %s builds on a template, and inherits its start command",
  async (sdk) => {
    const script = `
from e2b import Sandbox, Template
template = Template(file_context_path=".").from_template("app").copy("b.conf", "/srv/site/index.html", user="root")
Template.build(template, "child", cpu_count=1, memory_mb=256)
print(Sandbox.create("child").commands.run("wget -qO- 127.0.0.1:8000; whoami; pwd", timeout=0).stdout)`;
    expect((await run([pythonPath(sdk), "-c", script], { cwd: context })).trim()).toBe("bworker\n/app/deep");
  },
);

test("the SDK's ready checks work in an image that lacks their programs", async () => {
  const sandbox = await Sandbox.create("app");
  const url = "http://127.0.0.1:8000/";
  const passing = [waitForPort(8000), waitForURL(url), waitForURL(`${url}absent`, 404), waitForProcess("httpd")];
  const failing = [waitForPort(800), waitForURL(`${url}absent`), waitForProcess("absent")];
  const script = [...passing, ...failing].map((check) => `(${withStandIns(check.getCmd())}); echo $?`).join("\n");
  expect((await stdout(sandbox, script)).replaceAll("\n", "")).toBe("0000111");
});

test("E2B's CLI builds a Dockerfile, and lists, publishes and deletes the template", async () => {
  const e2b = (...args) => run(["node", packageFile("node_modules/.bin/e2b"), "template", ...args], { cwd: context });
  writeFileSync(
    `${context}/Dockerfile`,
    "FROM stand-in:1\nENV A=1\nCOPY a.conf /etc/\nRUN id -un >/who; echo only-docked-has-this >/mark\n",
  );
  await e2b("create", "docked", "--dockerfile", "Dockerfile", "--cpu-count", "1", "--memory-mb", "256");
  const sandbox = await Sandbox.create("docked");
  expect(await stdout(sandbox, "echo $A $(cat /etc/a.conf /who) $(whoami) $PWD")).toBe("1 aroot user /home/user");

  const isPublic = async () => (await server.request("GET", "/templates/aliases/docked")).body.public;
  await e2b("publish", "docked", "--yes");
  expect(await isPublic()).toBe(true);
  await e2b("unpublish", "docked", "--yes");
  expect(await isPublic()).toBe(false);
  expect(await e2b("list")).toContain("docked");
  await e2b("delete", "docked", "--yes");
  expect(await Template.exists("docked")).toBe(false);
});

test("expiry spares the cache under a template in service, and steps go with their deleted template", async () => {
  const holders = () =>
    run(["sh", "-c", "grep -rlF \"only-docked-has-this\" \"$0\"; true", `${server.dataDir}/layers`]);
  await server.stop();
  expect(await holders()).toBe("");
  server.settings.BROOD_BUILD_CACHE_LIFE = "1s";
  await server.start();
  await build(app(), "app");
  expect(await marks("app")).toBe(firstMarks);
});
