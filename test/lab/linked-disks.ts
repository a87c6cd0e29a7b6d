import { ensureGuestAssets } from "../../vmm/assets/ensure.ts";
import { run } from "../../vmm/sys/run.ts";
import { CACHE_DIR } from "../support/programs.ts";

/** Copying the built-in disks into the lab would take a minute. */
export async function dataDirWithLinkedDisks(...otherDisks) {
  const dir = await Deno.makeTempDir({ prefix: "brood-" });
  await Deno.mkdir(`${dir}/layers`);
  const { tools, baseDisk } = await ensureGuestAssets({ cacheDir: CACHE_DIR });
  const paths = [tools, baseDisk, ...otherDisks].flatMap(({ layerPaths }) => layerPaths);
  await run(["ln", "--symbolic", ...paths, `${dir}/layers`]);
  return dir;
}
