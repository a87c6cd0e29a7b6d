import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { isLayerId } from "../layers/layer-id.ts";
import { LayerWriter } from "../layers/layer-writer.ts";
import { PositionalFile } from "../layers/positional-file.ts";
import { layerFromRawImage } from "../layers/raw-image.ts";
import { run } from "../sys/run.ts";

const BLOCK_BYTES = 4096;

const EXT4_OPTIONS = {
  // Nothing is left for the guest to initialise: those writes would land in every sandbox's own layer.
  "writable": ["-J", "size=32", "-E", "lazy_itable_init=0,lazy_journal_init=0"],
  "read-only": ["-O", "^has_journal,^resize_inode"],
};
type Use = keyof typeof EXT4_OPTIONS;

/** Writes a sparse image that holds a copy of `rootDir`. */
export async function makeExt4(imagePath: string, rootDir: string, sizeBytes: number, use: Use): Promise<void> {
  const options = ["-q", "-t", "ext4", "-b", `${BLOCK_BYTES}`, "-I", "256", "-m", "0", ...EXT4_OPTIONS[use]];
  await run(["mke2fs", ...options, "-d", rootDir, imagePath, `${sizeBytes / 1024}k`]);
}

/** Puts a whole image into `dir` as a layer. */
export async function storeAsLayer(imagePath: string, dir: string): Promise<void> {
  await layerFromRawImage(imagePath, `${dir}/layer`);
  await nameAfterContent(dir);
}

/** Puts the blocks in which an image differs from an earlier one of the same size into `dir` as a layer. */
export async function storeChangesAsLayer(earlierPath: string, imagePath: string, dir: string): Promise<void> {
  using earlier = new PositionalFile(earlierPath);
  using image = new PositionalFile(imagePath);
  await using writer = await LayerWriter.create(`${dir}/layer`, image.measureBytes());
  const [before, after] = [Buffer.alloc(BLOCK_BYTES), Buffer.alloc(BLOCK_BYTES)];
  for (let offset = 0; offset < writer.sizeBytes; offset += BLOCK_BYTES) {
    earlier.readSync(before, offset);
    image.readSync(after, offset);
    if (!after.equals(before)) await writer.append([{ offset, length: BLOCK_BYTES }], after);
  }
  await writer.finish();
  await nameAfterContent(dir);
}

/** The path of the one layer in an artifact. */
export async function layerIn(dir: string): Promise<string> {
  for await (const { name } of Deno.readDir(dir)) if (isLayerId(name)) return `${dir}/${name}`;
  throw new Error(`${dir} is damaged, having no layer. Remove it, and it will be made again.`);
}

async function nameAfterContent(dir: string): Promise<void> {
  const hash = createHash("sha256");
  for await (const chunk of (await Deno.open(`${dir}/layer`)).readable) hash.update(chunk);
  await Deno.rename(`${dir}/layer`, `${dir}/${hash.digest("hex").slice(0, 32)}`);
}
