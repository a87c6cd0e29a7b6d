import { createCipheriv, createHash } from "node:crypto";
import { pino } from "pino";
import { onTestFinished, vi } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { LayerWriter } from "../../vmm/layers/layer-writer.ts";
import { openStorage } from "../../vmm/storage/client/open-storage.ts";
import { runFilesOf } from "../../vmm/storage/layout.ts";
import { run } from "../../vmm/sys/run.ts";

export const KiB = 1024;
export const MiB = 1024 * KiB;

export const until = (condition) => vi.waitFor(condition, { timeout: 60_000, interval: 20 });

/** The same seed gives the same bytes. */
export function noise(length, seed = 0) {
  const key = createHash("md5").update(String(seed)).digest();
  return new Uint8Array(createCipheriv("aes-128-ctr", key, new Uint8Array(16)).update(new Uint8Array(length)));
}

/** Comparing these is quick, and a failure prints no megabytes. */
export const digestOf = (bytes) => createHash("md5").update(bytes).digest("hex");

export async function readAt(path, offset, length) {
  using file = await Deno.open(path);
  await file.seek(offset, Deno.SeekMode.Start);
  const bytes = new Uint8Array(length);
  for (let at = 0; at < length;) at += await file.read(bytes.subarray(at)) ?? Infinity;
  return bytes;
}

export async function writeAt(path, offset, bytes) {
  using file = await Deno.open(path, { write: true });
  await file.seek(offset, Deno.SeekMode.Start);
  for (let at = 0; at < bytes.length;) at += await file.write(bytes.subarray(at));
}

export async function flipBit(path, offset) {
  await writeAt(path, offset, (await readAt(path, offset, 1)).map((byte) => byte ^ 1));
}

export const punchHole = (path, offset, length) =>
  run(["fallocate", "--punch-hole", "--offset", `${offset}`, "--length", `${length}`, path]);

export const diskUsageOf = async (path) => parseInt(await run(["du", "-s", "--block-size=1", path]));

export const cachedBytesOf = async (path) =>
  parseInt(await run(["fincore", "--bytes", "--noheadings", "-o", "RES", path]));

const oldestPidOf = (pattern) => run(["pgrep", "--oldest", "--full", pattern]).then(Number, () => undefined);
export const daemonPidOf = (runDir) => oldestPidOf(`deno run .*daemon/main.ts ${runDir} `);

/** A storage daemon on directories of its own, stopped when the test ends. `dataBytes` gives it a small disk. */
export async function startStorage({ dataBytes = 0, ...overrides } = {}) {
  const dataDir = await Deno.makeTempDir({ prefix: "brood-storage-" });
  if (dataBytes) await run(["mount", "-t", "tmpfs", "-o", `size=${dataBytes}`, "brood-test", dataDir]);
  const runDir = await Deno.makeTempDir({ dir: "/run/brood" });
  await Deno.chmod(runDir, 0o711);
  const logged = [];
  const options = {
    layersDir: `${dataDir}/layers`,
    writableDir: `${dataDir}/writable`,
    runDir,
    daemons: 1,
    diskTransport: "fuse",
    reserveBytes: 0,
    sources: { cacheDir: `${dataDir}/cache`, cacheBytes: 64 * MiB },
    log: pino({}, { write: (line) => logged.push(JSON.parse(line)) }),
    ...overrides,
  };
  const files = runFilesOf(runDir);

  const host = {
    ...options,
    dataDir,
    files,
    logged,
    storage: undefined,
    /** As a new server would. */
    async reopen(changes = {}) {
      host.storage?.detach();
      return host.storage = await openStorage(Object.assign(options, changes));
    },
    daemonPid: () => daemonPidOf(runDir),
    supervisorPid: () => oldestPidOf(`brood-storage-supervisor ${runDir}/`),
    async killDaemon() {
      const pid = await until(async () => await host.daemonPid() ?? Promise.reject(new Error("No daemon")));
      Deno.kill(pid, "SIGKILL");
    },
    /** Writes a sealed layer from `[offset, bytes]` pairs. */
    async addLayer(sizeBytes, ...parts) {
      const id = newLayerId();
      await using writer = await LayerWriter.create(`${options.layersDir}/${id}`, sizeBytes);
      for (const [offset, bytes] of parts) await writer.append([{ offset, length: bytes.length }], bytes);
      await writer.finish();
      return id;
    },
  };
  onTestFinished(async () => {
    await host.storage?.stop();
    if (dataBytes) await run(["umount", "--lazy", dataDir]);
    for (const dir of [dataDir, runDir]) await Deno.remove(dir, { recursive: true });
  });
  await host.reopen();
  return host;
}
