import type { KeySource } from "../api/secrets/keyring.ts";
import { writeDurably } from "../vmm/sys/files.ts";
import { KeyedLock } from "../vmm/sys/keyed-lock.ts";
import { randomSecret } from "../vmm/sys/random-id.ts";
import type { DataDir } from "./data-dir.ts";
import type { Settings } from "./settings.ts";

const FILE_NAME = "secret-keys";

/** A lone server makes its own keys. The nodes of a cluster must all have the same, so there they are a setting. */
export async function secretKeysOf(settings: Settings, dataDir: DataDir, isCluster: boolean): Promise<KeySource> {
  if (settings.secretKeys || isCluster) return { keys: settings.secretKeys ?? [] };
  const keys = (await dataDir.kept(FILE_NAME, randomSecret)).split(/\s+/);
  const lock = new KeyedLock();
  // The former ones stay, so that an older backup of the database still opens.
  const addKey = (): Promise<void> =>
    lock.run("keys", async () => {
      const key = randomSecret();
      await writeDurably(`${dataDir.path}/${FILE_NAME}`, `${[key, ...keys].join("\n")}\n`);
      keys.unshift(key);
    });
  return { keys, addKey };
}
