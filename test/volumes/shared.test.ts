/** Shared volumes in real guests. One sandbox lives through most of the tests. */
import { Sandbox, Volume } from "e2b";
import { beforeAll, expect, test } from "vitest";
import { processesOf } from "../support/footprint.ts";
import { forkAll, PATIENT, sh } from "../support/guest.ts";
import { eventually, useServer } from "../support/server.ts";

const server = useServer({ BROOD_VOLUME_SIZE: "32MiB" });
let volume, other, writer, reader;

const asRoot = (sandbox, script) => sh(sandbox, script, { user: "root" });
const mounting = async (volumeMounts, fields = {}) => {
  const body = { templateID: "base", timeout: 3600, volumeMounts, ...fields };
  return await Sandbox.connect((await server.expect(201, "POST", "/v2/sandboxes", body)).sandboxID, PATIENT);
};

beforeAll(async () => {
  [volume, other] = [await Volume.create("data"), await Volume.create("other")];
  await other.writeFile("/secret", "of the other volume");
  writer = await Sandbox.create({ ...PATIENT, volumeMounts: { "/mnt/the data": volume }, allowInternetAccess: false });
  await asRoot(writer, "ln -s '/mnt/the data' /v");
  reader = await mounting([{ name: "data", path: "/v", readOnly: true }]);
});

test("sandboxes and the content API see one another's writes, with the internet denied", async () => {
  expect((await writer.getInfo()).volumeMounts).toEqual([{ name: "data", path: "/mnt/the data" }]);
  expect(await sh(reader, "cat /v/note 2>&1 || true")).toContain("No such file");
  for (const text of ["first", "later"]) {
    await volume.writeFile("/note", text, { force: true });
    expect(await sh(reader, "cat /v/note")).toBe(text);
  }
  await sh(writer, "echo mine >/v/note");
  expect([await sh(reader, "cat /v/note"), await volume.readFile("/note")]).toEqual(["mine", "mine\n"]);
});

test("modes, owners, links, renames and a git clone work", async () => {
  const script =
    `git init -q repo; cd repo; echo 1 >a; git add a; git -c user.name=u -c user.email=u@test commit -qm one
    cd /v; git clone -q ~/repo clone; mv clone moved; ln -s moved/a link; ln moved/a hard; chmod 640 hard
    sudo chown 7:8 hard; git -C moved log --format=%s; sudo cat link`;
  expect(await sh(writer, `set -e; ${script}`)).toBe("one\n1");
  expect(await volume.getInfo("/moved/a")).toMatchObject({ mode: 0o640, uid: 7, gid: 8 });
  expect(await volume.getInfo("/link")).toMatchObject({ type: "symlink", target: "moved/a" });
  expect(await volume.readFile("/link")).toBe("1\n");
});

test("root in a guest gets no more access than it was given, whatever it mounts", async () => {
  const options = "vers=3,proto=tcp,addr=198.18.0.1,mountproto=tcp,nolock,nosharecache,soft,timeo=20,retrans=1";
  const attempt = (id, port) => `mount -i -t nfs -o ${options},port=${port},mountport=901 198.18.0.1:/${id} /mnt`;
  const outcomeOf = (script) => asRoot(reader, `(${script}) 2>&1 && echo done; umount -l /mnt 2>/dev/null; true`);
  expect(await outcomeOf(`${attempt(volume.volumeId, 900)} && : >/mnt/new`)).toContain("Read-only file system");
  expect(await outcomeOf(attempt(other.volumeId, 900))).not.toContain("done");
  expect(await outcomeOf(attempt("", 900))).not.toContain("done");
  expect(await outcomeOf(attempt(volume.volumeId, 902))).not.toContain("done");
});

test("a handle of one volume is worth nothing on the port of another", async () => {
  const both = await mounting([{ name: "data", path: "/a" }, { name: "other", path: "/b" }]);
  const crossed =
    `mount -i -t nfs -o vers=3,proto=tcp,addr=198.18.0.1,mountproto=tcp,nolock,nosharecache,port=900,mountport=903 \
    198.18.0.1:/${other.volumeId} /mnt 2>&1; cat /mnt/secret /b/secret 2>/dev/null`;
  expect((await asRoot(both, `${crossed}; true`)).match(/of the other volume/g)).toHaveLength(1);
  await both.kill();
});

test("no link leads the content API out of the volume, and a FIFO does not hold it up", async () => {
  const onHost = `${server.dataDir}/node-id`;
  await sh(writer, `cd /v; ln -s ${onHost} out; ln -s ../../../.. up; ln -s loop loop; mkfifo pipe`);
  for (const path of ["/out", `/up${onHost}`, `/../..${onHost}`]) {
    await expect(volume.readFile(path)).rejects.toThrow(/not found/);
  }
  await expect(volume.readFile("/loop")).rejects.toThrow("too many links");
  await expect(volume.readFile("/pipe")).rejects.toThrow("not a regular file");
  await volume.writeFile("/up/inside", "here");
  expect(await sh(writer, "cat /v/inside")).toBe("here");
  await volume.remove("/up");
  expect(await volume.exists("/inside")).toBe(true);
});

test("a volume is full at its size, for a guest and for the API", async () => {
  expect(await sh(writer, "dd if=/dev/zero of=/v/big bs=1M count=40 conv=fsync 2>&1; true")).toContain("No space left");
  await expect(volume.writeFile("/more", new Uint8Array(2 ** 20).buffer)).rejects.toThrow("the volume is full");
  await sh(writer, "rm -f /v/big /v/more");
});

test("an open file outlasts a pause, a fork, and each way in which the server or the file server ends", async () => {
  const script =
    "mkfifo /tmp/say /tmp/said; exec 3>>/v/log; while :; do cat /tmp/say >&3; sync /v/log; : >/tmp/said; done";
  await (await writer.commands.run(script, { background: true, timeoutMs: 0 })).disconnect();
  const said = [];
  async function say(word, sandbox = writer) {
    await sh(sandbox, `until [ -p /tmp/said ]; do sleep 0.1; done; echo ${word} >/tmp/say; cat /tmp/said`);
    expect(await volume.readFile("/log")).toMatch(new RegExp(`${word}\n$`));
    said.push(word);
  }
  await say("start");
  await writer.pause();
  await say("resumed", await writer.connect(PATIENT));

  await server.stop("SIGKILL");
  await server.start();
  await say("crashed");
  const [fileServer] = (await processesOf(server)).filter(({ command }) =>
    command.startsWith("/bin/sh") && command.includes(volume.volumeId)
  );
  Deno.kill(fileServer.pid, "SIGKILL");
  await say("killed");
  await server.stop();
  await server.start();
  await say("stopped", await writer.connect(PATIENT));

  const [child] = await forkAll(writer, 1);
  await say("forked", child);
  expect(await volume.readFile("/log")).toBe(`${said.join("\n")}\n`);
  await child.kill();
});

test("a sandbox made from a snapshot has the mounts of its own create, and a boot mounts them again", async () => {
  const { snapshotId } = await writer.createSnapshot();
  const sandbox = await mounting([{ name: "other", path: "/w" }], { templateID: snapshotId });
  expect(await sh(sandbox, "ls /v/; cat /w/secret")).toBe("of the other volume");
  await sandbox.pause({ mode: "filesystem" });
  expect(await sh(await sandbox.connect(PATIENT), "cat /w/secret")).toBe("of the other volume");
  await sandbox.kill();
});

test("creates that repeat their mounts find them mounted, see today's files, and outlast that cache", async () => {
  const volumeMounts = [{ name: "data", path: "/again" }];
  const body = { templateID: "base", timeout: 3600, volumeMounts, envVars: { OWN: "1" } };
  const sandboxId = await eventually(async () => {
    const { body: { sandboxID }, headers } = await server.request("POST", "/v2/sandboxes", body);
    if (!headers.get("Server-Timing").includes("mount")) return sandboxID;
    await Sandbox.kill(sandboxID);
    throw new Error("The guest had to mount its volume");
  });
  const sandbox = await Sandbox.connect(sandboxId, PATIENT);
  await volume.writeFile("/since", "written since");
  expect(await sh(sandbox, "cat /again/since; echo $OWN $E2B_SANDBOX_ID >/again/mine")).toBe("written since");
  expect(await volume.readFile("/mine")).toBe(`1 ${sandboxId}\n`);

  const readOnly = await mounting([{ ...volumeMounts[0], readOnly: true }]);
  expect(await asRoot(readOnly, "touch /again/new 2>&1; true")).toContain("Read-only file system");
  await readOnly.kill();

  await sandbox.pause();
  await server.stop("SIGUSR2");
  await server.start();
  await server.expect(200, "POST", "/gc");
  expect(await sh(await sandbox.connect(PATIENT), "cat /again/since")).toBe("written since");
  await sandbox.kill();
});

test("a volume that is deleted gives its guests errors, and leaves nothing behind", async () => {
  await Promise.all([volume, other].map(({ volumeId }) => Volume.destroy(volumeId)));
  expect(await sh(writer, "cat /v/note 2>&1; true")).toContain("Input/output error");
  expect([...Deno.readDirSync(`${server.dataDir}/volumes`)]).toEqual([]);
  await eventually(async () =>
    expect((await processesOf(server)).filter(({ command }) => command.includes("serve-volume"))).toEqual([])
  );
  await writer.pause();
});
