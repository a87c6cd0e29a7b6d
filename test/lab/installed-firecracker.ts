import { cacheDirFromEnv } from "../../vmm/assets/cache.ts";
import { findRelease } from "../../vmm/hypervisor/firecracker/releases.ts";

/** Without one, the tests that need it are skipped. */
export const release = await findRelease({
  firecrackerPath: Deno.env.get("BROOD_FIRECRACKER"),
  cacheDir: cacheDirFromEnv(),
});
