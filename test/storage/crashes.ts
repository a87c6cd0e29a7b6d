import { expect } from "vitest";
import { newLayerId } from "../../vmm/layers/layer-id.ts";
import { digestOf, MiB, noise, until } from "./fixture.ts";

const SIZE = 8 * MiB;

/** Starts checked-writer.py on a new disk and image. */
export async function startCheckedWriter(host) {
  const { storage, dataDir } = host;
  const content = noise(SIZE);
  const base = await host.addLayer(SIZE, [0, content]);
  const disk = await storage.openDisk("guest", [base], SIZE);
  const image = await storage.openImage("guest", [base], SIZE);
  for (const name of ["flat", "model"]) await Deno.writeFile(`${dataDir}/${name}`, content);
  const child = new Deno.Command("/usr/bin/python3", {
    args: [`${import.meta.dirname}/checked-writer.py`, disk, image, `${dataDir}/flat`, `${dataDir}/model`],
    stdin: "piped",
    stdout: "piped",
  }).spawn();
  let lines = 0;
  let hasEnded = false;
  child.stdout.pipeTo(new WritableStream({ write: () => void lines++ })).then(() => hasEnded = true);

  return {
    async makesProgress() {
      const target = lines + 2;
      await until(() => expect(hasEnded || lines >= target).toBe(true));
      expect(hasEnded).toBe(false);
    },
    /** Checks that a snapshot of the disk has every write. */
    async finish() {
      await child.stdin.close();
      expect(await child.status).toMatchObject({ success: true });
      const stack = await host.storage.sealDisk("guest", newLayerId());
      const saved = await Deno.readFile(await host.storage.openImage("checker", stack, SIZE));
      expect(digestOf(saved)).toBe(digestOf(await Deno.readFile(`${dataDir}/model`)));
    },
  };
}

/** Kills the daemon while a guest is busy and its disk is being sealed and compacted. */
export async function killRepeatedly(host, kills) {
  const writer = await startCheckedWriter(host);
  let isDone = false;
  const snapshots = (async () => {
    while (!isDone) {
      const stack = await host.storage.sealDisk("guest", newLayerId());
      if (stack.length < 8) continue;
      const merged = newLayerId();
      await host.storage.merge(stack.slice(1), merged);
      await host.storage.substitute(stack.slice(1), merged);
      for (const id of stack.slice(1)) await Deno.remove(`${host.layersDir}/${id}`);
    }
  })();
  for (let kill = 0; kill < kills; kill++) {
    await writer.makesProgress();
    await host.killDaemon();
  }
  await writer.makesProgress();
  isDone = true;
  await snapshots;
  await writer.finish();
}
