/** Moving many bytes: out of a guest's memory, and through envd. */
import { Sandbox } from "e2b";
import { randomBytes } from "node:crypto";
import { syncPath } from "../../vmm/sys/files.ts";
import { run } from "../../vmm/sys/run.ts";
import { PATIENT, sh } from "../support/guest.ts";

const MIB = 2 ** 20;
const DIRTY_MIB = 256;
const UPLOAD_MIB = 32;

export async function dirtyMemory(sbx) {
  const fill =
    `import os; f = open('/mnt/dirty', 'wb'); b = os.urandom(2**20); [f.write(b) for _ in range(${DIRTY_MIB})]`;
  await sh(sbx, `mount -t tmpfs -o size=100% dirty /mnt && python3 -c "${fill}"`, { user: "root" });
}

/**
 * A host that is itself a VM may hand its free memory back, and then pays several times over for a page's first use.
 * Without this, whichever sample finds pages that were freed a moment ago wins.
 */
export async function touchFreeMemory(mebibytes) {
  const path = await Deno.makeTempFile({ prefix: "brood-touch-" });
  await run(["dd", "if=/dev/zero", `of=${path}`, "bs=1M", `count=${mebibytes}`]);
  await Deno.remove(path);
}

export async function pauseDirty({ server, samples, settle, rounds }) {
  const bytes = randomBytes(DIRTY_MIB * MIB);
  const path = `${server.dataDir}/floor`;
  for (let round = 0; round < rounds / 3; round++) {
    const sbx = await Sandbox.create(PATIENT);
    await dirtyMemory(sbx);
    await settle();
    await touchFreeMemory(3 * DIRTY_MIB);
    await samples.time("pauseDirtyFloor", () => Deno.writeFile(path, bytes).then(() => syncPath(path)));
    await Deno.remove(path);
    await touchFreeMemory(3 * DIRTY_MIB);
    const pause = () => server.request("POST", `/sandboxes/${sbx.sandboxId}/pause`);
    samples.addPhases("pauseDirty", await samples.time("pauseDirty", pause));
    await sbx.kill();
    await server.request("POST", "/gc");
  }
}

export async function upload({ samples, settle, rounds }) {
  const sbx = await Sandbox.create(PATIENT);
  const data = new Blob([randomBytes(UPLOAD_MIB * MIB)]);
  await settle();
  for (let round = 0; round < rounds / 2; round++) {
    await samples.time("upload32MiB", () => sbx.files.write("data", data, PATIENT));
    const read = await samples.time("download32MiB", () => sbx.files.read("data", { ...PATIENT, format: "bytes" }));
    if (read.length !== data.size) throw new Error(`${read.length} bytes came back`);
    await sbx.files.remove("data");
  }
  await sbx.kill();
}
