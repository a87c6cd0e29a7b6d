import type { BuildSettings } from "../api/builds/queue.ts";
import { newManifestCache, readAuthFile } from "../vmm/index.ts";
import type { Settings } from "./settings.ts";

export async function buildSettingsOf(settings: Settings): Promise<BuildSettings> {
  const { parallelBuilds, maxUploadBytes, registryAuthFile, allowedRanges, deniedRanges } = settings;
  // It is read again at each use, but a mistake should show now.
  if (registryAuthFile) await readAuthFile(registryAuthFile);
  return {
    parallelBuilds,
    maxUploadBytes,
    timeoutMs: settings.buildTimeoutMs,
    cacheLifeMs: settings.buildCacheLifeMs,
    registries: {
      allowed: settings.allowedRegistries,
      private: settings.privateRegistries,
      mirrors: settings.registryMirrors,
      authFile: registryAuthFile,
      denyList: { allowedRanges, deniedRanges },
      manifests: newManifestCache(),
    },
  };
}
