import { expect, test } from "vitest";
import { LayerWriter } from "../../vmm/layers/layer-writer.ts";
import { run } from "../../vmm/sys/run.ts";
import { MiB, noise } from "../storage/fixture.ts";

test.each([[0, 5 * MiB], [3 * MiB, 2 * MiB]])(
  "the layer writer reports a full disk, with a reserve of %i",
  async (reserveBytes, length) => {
    await using undo = new AsyncDisposableStack();
    const small = undo.adopt(await Deno.makeTempDir(), Deno.remove);
    await run(["mount", "-t", "tmpfs", "-o", "size=4m", "brood-test", small]);
    undo.defer(() => run(["umount", "--lazy", small]));
    await using writer = await LayerWriter.create(`${small}/layer`, 8 * MiB, { reserveBytes });
    await expect(writer.append([{ offset: 0, length }], noise(length))).rejects.toMatchObject({ code: "disk_full" });
  },
);
