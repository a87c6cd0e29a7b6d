import { FileNotFoundError, InvalidArgumentError } from "e2b";
import { expect, test } from "vitest";
import { eventually } from "../support/server.ts";
import { LONG, useGuest } from "./guest.ts";

const guest = useGuest();
const { sh } = guest;
const FILESYSTEM = "filesystem.Filesystem";

test("awkward names round-trip, alone, in a batch and by signed link", async () => {
  const { sandbox } = guest;
  const names = ["a b", "a+b", "a%20b", "a#b?c&d", `it's "so"`, "文件", "🐣", "a\\b", "-rf", "line\nbreak", " edge "];
  await sandbox.files.write(names.map((name) => ({ path: `batch/${name}`, data: name })));
  expect((await sandbox.files.list("batch")).map(({ name }) => name).sort()).toEqual(names.toSorted());
  for (const name of names) {
    expect(await sandbox.files.write(`alone/${name}`, name)).toMatchObject({ name, path: `/home/user/alone/${name}` });
    expect(await sandbox.files.read(`batch/${name}`)).toBe(name);
    expect(await (await fetch(await sandbox.downloadUrl(`alone/${name}`))).text()).toBe(name);
  }
});

test("a write makes its parents, and keeps an existing file's inode and mode", async () => {
  const { files } = guest.sandbox;
  await files.write("/made/on/demand", "a longer first text");
  await sh("chmod 750 /made/on/demand; ln /made/on/demand /made/twin");
  await files.write("/made/on/demand", "", { user: "root" });
  expect(await files.read("/made/twin")).toBe("");
  expect(await files.list("/made", { depth: 2 })).toMatchObject([
    { path: "/made/on", type: "dir", owner: "user", permissions: "drwxr-xr-x" },
    { path: "/made/on/demand", type: "file", owner: "root", group: "root", mode: 0o750, size: 0 },
    { path: "/made/twin" },
  ]);
  const paths = Array.from({ length: 20 }, (_, i) => `racing/for/parents/${i}`);
  await Promise.all(paths.map((path) => files.write(path, path)));
  expect(await files.list("~/racing/for/parents")).toHaveLength(20);
});

test("directories are made, moved and removed", async () => {
  const { files } = guest.sandbox;
  expect([await files.makeDir("tree/branch"), await files.makeDir("tree/branch")]).toEqual([true, false]);
  await files.write("tree/leaf", "x");
  await expect(files.makeDir("tree/leaf/below")).rejects.toThrow(InvalidArgumentError);
  await expect(files.list("tree/leaf")).rejects.toThrow(InvalidArgumentError);
  await expect(files.write("tree", "x")).rejects.toThrow("is a directory");
  await expect(files.read("tree")).rejects.toThrow("is a directory");
  await expect(files.rename("absent", "never/made")).rejects.toThrow(FileNotFoundError);
  await expect(files.getInfo("~root")).rejects.toThrow(InvalidArgumentError);
  expect(await files.rename("tree", "moved/tree")).toMatchObject({ path: "/home/user/moved/tree", type: "dir" });
  expect(await files.exists("moved/tree/leaf/below")).toBe(false);
  await files.remove("moved");
  await files.remove("moved");
  expect([await files.exists("moved"), await files.exists("never")]).toEqual([false, false]);
});

test("links and special files", async () => {
  const { files } = guest.sandbox;
  await sh(
    "mkdir -p links/real; cd links; echo x > real/f; ln -s real dir; ln -s loop loop; ln -s no gone; mkfifo pipe",
  );
  expect(await files.getInfo("links/dir")).toMatchObject({ type: "symlink", symlinkTarget: "/home/user/links/real" });
  expect(await files.list("links/dir")).toMatchObject([{ path: "/home/user/links/dir/f" }]);
  const { body } = await guest.rpc(`${FILESYSTEM}/ListDir`, { path: "links", depth: 9 });
  expect(body.entries.map(({ name, permissions }) => permissions[0] + name))
    .toEqual(["Ldir", "Lgone", "Lloop", "ppipe", "dreal", "-f"]);
  expect((await files.list("links")).map(({ name, type }) => `${name} ${type}`))
    .toEqual(["dir symlink", "gone symlink", "loop symlink", "pipe file", "real dir"]);
  expect((await files.getInfo("links/gone")).symlinkTarget).toBe("/home/user/links/no");
  expect((await guest.rpc(`${FILESYSTEM}/ListDir`, { path: "links/loop" })).body.code).toBe("failed_precondition");
  await expect(files.read("links/pipe")).rejects.toThrow("not a regular file");
  await expect(files.write("links/pipe", "x")).rejects.toThrow("not a regular file");
  await expect(files.read("/dev/zero")).rejects.toThrow("not a regular file");
  expect(await files.read("/proc/meminfo")).toMatch(/^MemTotal/);
  expect(await files.read("/sys/class/net/lo/mtu")).toBe("65536\n");
  await files.remove("links/dir");
  expect(await files.read("links/real/f")).toBe("x\n");
});

test("a name that is not UTF-8 is listed and watched, and its listed path works in every call", async () => {
  const { files } = guest.sandbox;
  await files.makeDir("latin");
  const seen = new Set();
  const watch = await files.watchDir("latin", ({ name }) => void seen.add(name), { recursive: true, ...LONG });
  await sh(String.raw`cd latin; mkdir $'d\xe9'; echo 1 >$'d\xe9/\xfe'; echo 2 >$'d\xe9/\xff'; ln -s $'d\xe9' link
    touch $'\xef\xbb\xbfbom'`);
  const names = ["d\ufffdE9", "d\ufffdE9/\ufffdFE", "d\ufffdE9/\ufffdFF", "link", "\ufeffbom"];
  const [directory, first, second, ...others] = names.map((name) => `/home/user/latin/${name}`);
  const listed = await files.list("latin", { depth: 2 });
  expect(listed.map(({ path }) => path)).toEqual([directory, first, second, ...others]);
  expect(listed[3].symlinkTarget).toBe(directory);
  await eventually(() => expect([...seen].sort()).toEqual(names));
  await watch.stop();

  expect([await files.read(first), await files.read(second)]).toEqual(["1\n", "2\n"]);
  await files.write(`${directory}/\ufffd80/\ufffd81`, "3\n");
  await files.rename(second, "latin/plain");
  expect(await sh(String.raw`cd latin; cat plain $'d\xe9/\x80/\x81'; stat -c %U $'d\xe9/\x80'`)).toBe("2\n3\nuser\n");
  await files.remove(directory);
  expect(await sh("ls latin | wc -l")).toBe("3\n");
});

test("gzip goes both ways, and metadata is replaced by each write", async () => {
  const { files } = guest.sandbox;
  const text = Array.from({ length: 40_000 }, (_, i) => i).join(" ");
  await files.write("packed", text, { gzip: true, metadata: { Author: "me", empty: "" } });
  expect(await files.getInfo("packed")).toMatchObject({ size: text.length, metadata: { author: "me", empty: "" } });
  expect(await files.read("packed", { gzip: true })).toBe(text);
  await expect(files.write("packed", "", { metadata: { big: "x".repeat(5000) } })).rejects.toThrow("4096 bytes");
  expect(await files.read("packed")).toBe(text);
  await files.write("packed", "plain");
  expect((await files.getInfo("packed")).metadata).toBeUndefined();

  const headers = { "Content-Type": "application/octet-stream", "Content-Encoding": "gzip" };
  const damaged = await guest.fetch("/files?path=packed", { method: "POST", headers, body: text });
  expect(await damaged.json()).toMatchObject({ code: 400, message: expect.stringContaining("malformed gzip") });
  expect(await files.read("packed")).toBe("plain");
});

test("downloads honour ranges and dates", async () => {
  await guest.sandbox.files.write("digits.txt", "0123456789");
  const get = (headers) => guest.fetch("/files?path=digits.txt", { headers });
  const part = await get({ Range: "bytes=2-4" });
  expect([part.status, part.headers.get("Content-Range"), await part.text()]).toEqual([206, "bytes 2-4/10", "234"]);
  expect(part.headers.get("Content-Type")).toMatch(/^text\/plain/);
  expect((await get({ Range: "bytes=10-" })).status).toBe(416);
  expect((await get({ "If-Modified-Since": part.headers.get("Last-Modified") })).status).toBe(304);
  expect(await (await get({ "Range": "bytes=2-4", "If-Range": new Date(0).toUTCString() })).text()).toBe("0123456789");
  const head = await guest.fetch("/files?path=digits.txt", { method: "HEAD" });
  expect([head.headers.get("Content-Length"), await head.text()]).toEqual(["10", ""]);
});

test("a signed link permits one operation on one path, until it expires", async () => {
  const { sandbox } = guest;
  const body = new FormData();
  body.append("file", new Blob(["signed"]), "/etc/not-this-name");
  const uploaded = await fetch(await sandbox.uploadUrl("signed", { useSignatureExpiration: 600 }), {
    method: "POST",
    body,
  });
  expect((await fetch(await sandbox.downloadUrl("signed"))).headers.get("Content-Security-Policy")).toBe("sandbox");
  expect(await uploaded.json()).toEqual([{ name: "signed", path: "/home/user/signed", type: "file" }]);
  const expired = await fetch(await sandbox.downloadUrl("signed", { useSignatureExpiration: -600 }));
  expect(await expired.json()).toEqual({ code: 401, message: "signature is already expired" });

  const { search } = new URL(await sandbox.downloadUrl("signed"));
  const headers = { "X-Access-Token": "" };
  expect(await (await guest.fetch(`/files${search}`, { headers })).text()).toBe("signed");
  expect((await guest.fetch(`/files${search}`, { headers, method: "POST", body })).status).toBe(401);
  expect((await guest.fetch(`/files${search.replace("=signed", "=.bashrc")}`, { headers })).status).toBe(401);
  expect((await guest.fetch(`/files${search}`, { headers: { "X-Access-Token": "wrong" } })).status).toBe(401);
});

test("compose joins files, and changes nothing if it fails", async () => {
  const { files } = guest.sandbox;
  await files.write([{ path: "parts/1", data: "one " }, { path: "parts/2", data: "two" }]);
  const compose = (source_paths, destination) => guest.rpc("files/compose", { source_paths, destination });
  expect((await compose(["parts/1", "parts/3"], "parts/whole")).status).toBe(404);
  expect((await compose(["parts/1", "parts/2"], "parts/1")).status).toBe(400);
  expect((await compose(["parts/1", "parts/2"], "parts/whole")).body).toMatchObject({ path: "/home/user/parts/whole" });
  expect(await files.list("parts")).toMatchObject([{ name: "whole", owner: "user" }]);
  expect(await files.read("parts/whole")).toBe("one two");
});

test("a recursive watch follows directories that appear and move", async () => {
  const { files } = guest.sandbox;
  await files.makeDir("watched");
  const seen = new Set();
  const onEvent = ({ type, name, entry }) => void seen.add(`${type} ${name}${entry ? " with entry" : ""}`);
  const watch = await files.watchDir("watched", onEvent, { recursive: true, includeEntry: true, ...LONG });
  const expectSeen = (...events) => eventually(() => expect([...seen]).toEqual(expect.arrayContaining(events)));
  await sh("cd watched; mkdir -p a/b/c; echo > a/b/c/f");
  await expectSeen("create a with entry", "create a/b/c/f with entry");
  await files.rename("watched/a", "watched/z");
  await expectSeen("rename a", "create z with entry");
  await sh("cd watched/z/b; echo >> c/f; chmod 600 c/f; touch g; rm g");
  await expectSeen("write z/b/c/f with entry", "chmod z/b/c/f with entry", "remove z/b/g");
  // The watch cannot keep up with these, and meets each directory only after it has moved on.
  await sh(`cd watched; python3 -c "from os import *; mkdir('p'); rename('p', 'q'); mknod('q/f'); rename('z', 'y'); \
    mknod('y/b/h'); rename('y', 'x')"; mkdir -p ../outside; touch ../outside/o; mv ../outside .`);
  await expectSeen("create q/f with entry", "create outside/o with entry");
  expect([...seen]).toContainEqual(expect.stringMatching(/^create y\/b\/h/));
  await watch.stop();
  await expect(files.watchDir("absent", onEvent)).rejects.toThrow(FileNotFoundError);
});

test("a polled watcher gives each event once", async () => {
  await guest.sandbox.files.makeDir("polled");
  const { body: watcher } = await guest.rpc(`${FILESYSTEM}/CreateWatcher`, { path: "polled" });
  await guest.sandbox.files.makeDir("polled/new/deeper");
  const poll = () => guest.rpc(`${FILESYSTEM}/GetWatcherEvents`, watcher);
  const { events } = (await poll()).body;
  expect(events[0]).toEqual({ name: "new", type: "EVENT_TYPE_CREATE" });
  expect(events.map(({ name }) => name)).not.toContain("new/deeper");
  expect((await poll()).body.events).toEqual([]);
  await guest.rpc(`${FILESYSTEM}/RemoveWatcher`, watcher);
  expect((await poll()).body.code).toBe("not_found");
});
