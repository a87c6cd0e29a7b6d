/** `brood cp` unpacks what a sandbox sends, and a sandbox can send anything. */
import { existsSync, readdirSync } from "node:fs";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { packTree, unpackTree, walkTree } from "../../cli/guest/archive.ts";
import { scratchDir } from "./scratch.ts";

const directory = (name) => ({ name, type: "directory" });
const symlink = (name, linkname) => ({ name, type: "symlink", linkname });

/** Unpacks `root` as `<dir>/target`, beside `<dir>/outside`, which holds one file. */
function unpack(headersFor) {
  const dir = scratchDir();
  const outside = `${dir}/outside`;
  Deno.mkdirSync(outside, { mode: 0o750 });
  Deno.writeTextFileSync(`${outside}/secret`, "mine");
  const archive = pack();
  for (const header of headersFor(outside)) archive.entry(header, header.type ? undefined : "theirs");
  archive.finalize();
  const skipped = [];
  const done = unpackTree(archive, "root", `${dir}/target`, (name) => skipped.push(name));
  const expectOutsideUntouched = () => {
    expect(readdirSync(dir).filter((name) => name !== "target")).toEqual(["outside"]);
    expect(readdirSync(outside)).toEqual(["secret"]);
    expect(Deno.statSync(outside).mode & 0o777).toBe(0o750);
    expect(Deno.readTextFileSync(`${outside}/secret`)).toBe("mine");
    expect(Deno.statSync(`${outside}/secret`).nlink).toBe(1);
  };
  return { target: `${dir}/target`, done, skipped, expectOutsideUntouched };
}

test.each([
  ["climbs out", () => [directory("root"), { name: "root/../outside/secret" }]],
  ["has an absolute name", (outside) => [{ name: `${outside}/secret` }]],
  ["is not what was asked for", () => [{ name: "outside" }]],
  ["lies behind a link", (outside) => [directory("root"), symlink("root/l", outside), { name: "root/l/new" }]],
  ["lies behind a root that is a link", (outside) => [symlink("root", outside), { name: "root/new" }]],
  ["turns a link into a directory", (outside) => [directory("root"), symlink("root/l", outside), directory("root/l")]],
  ["turns a directory into a link", (outside) => [directory("root"), directory("root/d"), symlink("root/d", outside)]],
  [
    "is a hard link to outside",
    (outside) => [directory("root"), { name: "root/h", type: "link", linkname: `${outside}/secret` }],
  ],
])("an entry that %s is refused", async (_name, headersFor) => {
  const { done, expectOutsideUntouched } = unpack(headersFor);
  await expect(done).rejects.toThrow(/not part of what was asked for|Cannot replace/);
  expectOutsideUntouched();
});

test("a file replaces a link instead of being written through it", async () => {
  const { target, done, expectOutsideUntouched } = unpack((outside) => [
    directory("root"),
    symlink("root/l", `${outside}/secret`),
    { name: "root/l" },
  ]);
  await done;
  expect(Deno.readTextFileSync(`${target}/l`)).toBe("theirs");
  expectOutsideUntouched();
});

test("setuid bits are dropped and devices are skipped", async () => {
  const { target, done, skipped } = unpack(() => [
    directory("root"),
    { name: "root/sh", mode: 0o6755 },
    { name: "root/null", type: "character-device", devmajor: 1, devminor: 3 },
  ]);
  await done;
  expect(Deno.statSync(`${target}/sh`).mode & 0o7777).toBe(0o755);
  expect(existsSync(`${target}/null`)).toBe(false);
  expect(skipped).toEqual(["root/null"]);
});

test("an archive that is cut short is an error, and leaves the old file", async () => {
  const archive = pack();
  archive.entry({ name: "root" }, "x".repeat(5000));
  archive.finalize();
  const bytes = await new Blob(await Array.fromAsync(archive)).bytes();
  const cut = ReadableStream.from([bytes.subarray(0, 2000)]);
  const dir = scratchDir();
  Deno.writeTextFileSync(`${dir}/target`, "old");
  await expect(unpackTree(cut, "root", `${dir}/target`, () => {})).rejects.toThrow("Cannot copy root");
  expect(readdirSync(dir)).toEqual(["target"]);
  expect(Deno.readTextFileSync(`${dir}/target`)).toBe("old");
});

test.each([["shrinks", "x"], ["grows", "x".repeat(100)]])(
  "a file that %s while it is packed is an error",
  async (_name, text) => {
    const path = `${scratchDir()}/log`;
    Deno.writeTextFileSync(path, "before");
    const entries = await Array.fromAsync(walkTree(path, "log", () => {}));
    Deno.writeTextFileSync(path, text);
    await expect(Array.fromAsync(packTree(entries, () => {}))).rejects.toThrow(
      `${path} changed while it was being copied`,
    );
  },
);
