import type { BuildSettings } from "../api/builds/queue.ts";
import { readAuthFile } from "../vmm/index.ts";
import type { Settings } from "./settings.ts";

export async function buildSettingsOf(settings: Settings): Promise<BuildSettings> {
  const { parallelBuilds, maxUploadBytes, registryAuthFile, allowedRanges, deniedRanges } = settings;
  return {
    parallelBuilds,
    maxUploadBytes,
    timeoutMs: settings.buildTimeoutMs,
    cacheLifeMs: settings.buildCacheLifeMs,
    registries: {
      allowed: settings.allowedRegistries,
      private: settings.privateRegistries,
      mirrors: settings.registryMirrors,
      credentials: registryAuthFile ? await readAuthFile(registryAuthFile) : new Map(),
      denyList: { allowedRanges, deniedRanges },
    },
  };
}
