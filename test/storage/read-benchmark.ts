// Times the storage daemon by itself: `test/isolate deno run -A test/storage/read-benchmark.ts`.
import { pino } from "pino";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { LayerWriter } from "../../vmm/layers/layer-writer.ts";
import { openStorage } from "../../vmm/storage/client/open-storage.ts";
import { checked, cString, libcFunctions } from "../../vmm/sys/libc.ts";
import { run } from "../../vmm/sys/run.ts";

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  pread: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
  pwrite: { parameters: ["i32", "buffer", "usize", "i64"], result: "i32" },
});

const [BLOCK, BLOCKS, LAYERS] = [4096, 65536, 16];
const SIZE = BLOCK * BLOCKS;
const O_RDWR_DIRECT = 0o40002;
const [ROUNDS, REQUESTS_PER_ROUND] = [200, 500];

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Microseconds per request, with one in flight. O_DIRECT keeps the page cache from answering in the server's place. */
function timeRandomRequests(path: string, call: "pread" | "pwrite"): number {
  const fd = checked(`open ${path}`, libc().open(cString(path), O_RDWR_DIRECT));
  const block = new Uint8Array(BLOCK).fill(1);
  const start = performance.now();
  for (let request = 0; request < REQUESTS_PER_ROUND; request++) {
    checked(call, libc()[call](fd, block, BigInt(BLOCK), BigInt(Math.floor(Math.random() * BLOCKS) * BLOCK)));
  }
  const elapsedMs = performance.now() - start;
  libc().close(fd);
  return 1000 * elapsedMs / REQUESTS_PER_ROUND;
}

/** 10,000 blocks, one at a time, by a process that costs next to nothing itself. */
function readNatively(path: string): Promise<string> {
  return run(["dd", `if=${path}`, "of=/dev/null", `bs=${BLOCK}`, "count=10000", "iflag=direct"]);
}

/** The lowest layer is full, and each of the others has a random sixteenth of the blocks. */
async function writeStack(layersDir: string): Promise<string[]> {
  const stack = Array.from({ length: LAYERS }, newLayerId);
  for (const [layer, id] of stack.entries()) {
    const extents = Array.from({ length: BLOCKS }, (_, block) => ({ offset: block * BLOCK, length: BLOCK }))
      .filter(() => layer === 0 || Math.random() < 1 / LAYERS);
    await using writer = await LayerWriter.create(`${layersDir}/${id}`, SIZE);
    await writer.append(extents, new Uint8Array(extents.length * BLOCK).fill(layer + 1));
    await writer.finish();
  }
  return stack;
}

async function exportWithQemu(flatPath: string, undo: AsyncDisposableStack): Promise<string> {
  const path = `${flatPath}.export`;
  await Deno.writeFile(path, new Uint8Array());
  const qemu = new Deno.Command("qemu-storage-daemon", {
    args: [
      `--blockdev=driver=file,node-name=flat,filename=${flatPath}`,
      `--export=type=fuse,id=flat,node-name=flat,mountpoint=${path},writable=on`,
    ],
  }).spawn();
  let hasEnded = false;
  qemu.status.then(() => hasEnded = true);
  undo.defer(async () => void (hasEnded || qemu.kill(), await qemu.status));
  while ((await Deno.stat(path)).size === 0) {
    if (hasEnded) throw new Error("qemu-storage-daemon did not start");
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  return path;
}

/** Medians, with ours and the floor's rounds interleaved. `diskRead` is the ratio of the two read times. */
export async function measureStorage(): Promise<Record<string, number>> {
  await using undo = new AsyncDisposableStack();
  const [dir, runDir] = [await Deno.makeTempDir(), await Deno.makeTempDir({ dir: "/run/brood" })];
  for (const path of [dir, runDir]) undo.defer(() => Deno.remove(path, { recursive: true }));
  const storage = await openStorage({
    layersDir: `${dir}/layers`,
    writableDir: `${dir}/writable`,
    runDir,
    diskTransport: "auto",
    reserveBytes: 2 ** 30,
    sources: { cacheDir: `${dir}/cache`, cacheBytes: 0 },
    log: pino({ level: "warn" }),
  });
  undo.defer(() => storage.stop());
  const stack = await writeStack(`${dir}/layers`);
  const ours = await storage.openDisk("reader", stack, SIZE);
  await Deno.writeFile(`${dir}/flat`, new Uint8Array(SIZE).fill(1));
  const floor = await exportWithQemu(`${dir}/flat`, undo);

  const samples: Record<string, number[]> = {};
  const record = (name: string, value: number) => (samples[name] ??= []).push(value);
  const time = async (name: string, action: () => Promise<unknown>) => {
    const start = performance.now();
    await action();
    record(name, performance.now() - start);
  };
  for (const [call, name] of [["pread", "Read"], ["pwrite", "Write"]] as const) {
    for (let round = 0; round < ROUNDS; round++) {
      record(`our${name}Us`, timeRandomRequests(ours, call));
      record(`floor${name}Us`, timeRandomRequests(floor, call));
    }
  }
  const second = await storage.openDisk("second-reader", stack, SIZE);
  for (let round = 0; round < 9; round++) {
    await time("oneReaderMs", () => readNatively(ours));
    await time("twoReadersMs", () => Promise.all([ours, second].map(readNatively)));
  }
  for (let round = 0; round < 50; round++) {
    let disk = "";
    await time("openDiskMs", async () => disk = await storage.openDisk("vm", stack.slice(0, 1), SIZE));
    await time("openImageMs", () => storage.openImage("vm", stack, SIZE));
    timeRandomRequests(disk, "pwrite");
    await time("sealDiskMs", () => storage.sealDisk("vm", newLayerId()));
    await time("releaseMs", () => storage.release("vm"));
  }
  const medians = Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
  return { diskRead: medians.ourReadUs / medians.floorReadUs, ...medians };
}

if (import.meta.main) {
  for (const [name, value] of Object.entries(await measureStorage())) console.log(name.padEnd(14), value.toFixed(2));
}
