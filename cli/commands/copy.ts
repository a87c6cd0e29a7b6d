/** `brood cp`. A tar stream runs between this process and the busybox that every sandbox has. */
import { Code, ConnectError } from "@connectrpc/connect";
import type { Command } from "commander";
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type EntryInfo, FileType } from "../../openapi/generated/filesystem_pb.ts";
import { CliError } from "../errors.ts";
import { meansContents, packTree, type TreeEntry, unpackTree, walkTree } from "../guest/archive.ts";
import { type Guest, openGuest } from "../guest/guest.ts";
import { type ProcessRequest, startProcess } from "../guest/process.ts";
import { BUSYBOX } from "../guest/streams.ts";
import { examples, note } from "../output.ts";
import { showProgress } from "../progress.ts";
import { openSession, resolveSandboxId } from "../session.ts";

const MAX_COMPLAINT_LENGTH = 2000;

export function addCopyCommand(program: Command): void {
  program.command("cp")
    .summary("copy files to or from a sandbox")
    .description(
      "Copy a file or a directory to or from a sandbox, keeping modes and links. As with cp -r, the copy goes inside "
        + "a destination that is a directory, and a source that ends in /. stands for its contents.",
    )
    .argument("<source>", "a local path, or SANDBOX:PATH")
    .argument("<destination>", "the other of the two; a relative path in a sandbox starts at the user's home")
    .option("-u, --user <name>", "the user in the sandbox")
    .addHelpText("after", examples("brood cp ./repo k3x:", "brood cp k3x:repo/report.html ."))
    .action(async (source: string, destination: string, { user }: { user?: string }, command: Command) => {
      const [from, to] = [source, destination].map((text) => text.match(/^([a-z0-9]+):(.*)$/s));
      const remedy = "Write a local name with a colon as ./a:b.";
      if (!from === !to) throw new CliError("Exactly one of the two paths must be SANDBOX:PATH", remedy);
      const [, prefix, remotePath] = (from ?? to)!;
      const session = await openSession(command);
      using guest = await openGuest(session, await resolveSandboxId(session, prefix), user);
      await (from ? download(guest, remotePath || "~", destination) : upload(guest, source, remotePath || "~"));
    });
}

async function upload(guest: Guest, source: string, destination: string): Promise<void> {
  if (!await Deno.lstat(source).catch(() => undefined)) throw new CliError(`There is no ${source} on this machine`);
  const existing = await statInGuest(guest, destination);
  const isInto = existing?.type === FileType.DIRECTORY;
  const parent = isInto ? existing : await statInGuest(guest, dirname(destination));
  if (parent?.type !== FileType.DIRECTORY || (!isInto && destination.endsWith("/"))) {
    throw new CliError(`There is no directory ${parent ? destination : dirname(destination)} in the sandbox`);
  }
  const name = !isInto ? basename(destination) : meansContents(source) ? "." : basename(resolve(source));

  // The destination itself keeps its mode when only the source's contents are copied.
  const entries = (await Array.fromAsync(walkTree(source, name, skipped))).filter((entry) => entry.name !== ".");
  const total = entries.reduce((sum, { info }) => sum + (info.isFile ? info.size : 0), 0);
  using progress = showProgress("Copying", { unit: "bytes", total });
  let sentBytes = 0;
  // Busybox gives a directory its mode at once, and could then not fill a read-only one. Those get theirs afterwards.
  const input = packTree(entries.map(fillable), (count) => progress.update(sentBytes += count));
  await runBusybox(guest, ["tar", "-x", "-o", "-C", parent.path], { input });
  const readOnly = entries.filter((entry) => fillable(entry) !== entry).reverse();
  for (const [mode, directories] of Map.groupBy(readOnly, ({ info }) => (info.mode! & 0o7777).toString(8))) {
    const input = new Blob(directories.map(({ name }) => `${parent.path}/${name}\0`)).stream();
    await runBusybox(guest, ["xargs", "-0", BUSYBOX, "chmod", mode], { input });
  }
}

function fillable(entry: TreeEntry): TreeEntry {
  const mode = entry.info.mode! | 0o700;
  return entry.info.isDirectory && mode !== entry.info.mode ? { ...entry, info: { ...entry.info, mode } } : entry;
}

async function download(guest: Guest, source: string, destination: string): Promise<void> {
  const entry = await statInGuest(guest, source);
  if (!entry) throw new CliError(`There is no ${source} in the sandbox`);
  const isInto = (await Deno.stat(destination).catch(() => undefined))?.isDirectory;
  const parent = isInto || destination.endsWith("/") ? destination : dirname(destination);
  if (!existsSync(parent)) throw new CliError(`There is no directory ${parent} on this machine`);
  // From what the user typed, not from what the sandbox says its file is called.
  const isContents = meansContents(source) || source === "~";
  const target = !isInto
    ? resolve(destination)
    : join(await Deno.realPath(destination), isContents ? "" : basename(source));
  const [directory, name] = isContents ? [entry.path, "."] : [dirname(entry.path), basename(entry.path)];

  using progress = showProgress("Copying", { unit: "bytes" });
  let receivedBytes = 0;
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const stdout = (bytes: Uint8Array) => {
    progress.update(receivedBytes += bytes.length);
    return writer.write(bytes);
  };
  await Promise.all([
    runBusybox(guest, ["tar", "-c", "-C", directory, "--", name], { stdout }).then(() => writer.close()),
    unpackTree(readable, name, target, skipped),
  ]);
}

function skipped(path: string): void {
  note(`Skipped ${path}: it is not a file, a directory or a link.`);
}

async function statInGuest(guest: Guest, path: string): Promise<EntryInfo | undefined> {
  try {
    return (await guest.files.stat({ path })).entry;
  } catch (error) {
    const { code, rawMessage } = ConnectError.from(error);
    if (code === Code.NotFound) return undefined;
    throw new CliError(`Cannot look at ${path} in the sandbox: ${rawMessage}`);
  }
}

async function runBusybox(guest: Guest, args: string[], streams: Partial<ProcessRequest>): Promise<void> {
  let complaint = "";
  const stderr = (bytes: Uint8Array) => {
    complaint = (complaint + new TextDecoder().decode(bytes)).slice(0, MAX_COMPLAINT_LENGTH);
  };
  // For anyone but root, its tar applies the umask to the modes in the archive.
  const argv = [BUSYBOX, "sh", "-c", "umask 0; exec \"$0\" \"$@\"", BUSYBOX, ...args];
  const process = await startProcess(guest, { argv, cwd: "/", stdout() {}, stderr, ...streams });
  if (await process.exitCode === 0) return;
  const remedy = complaint.includes("Permission denied") ? "`--user root` may copy anywhere." : undefined;
  throw new CliError(`The copy failed in the sandbox:\n${complaint.trim()}`, remedy);
}
