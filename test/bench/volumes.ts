/** What a shared volume adds to a create, and to a read. */
import { Sandbox } from "e2b";
import { PATIENT, sh } from "../support/guest.ts";

const FILE_BYTES = 256_000_000;

export async function volumes({ server, samples, settle, rounds }) {
  await server.expect(201, "POST", "/volumes", { name: "bench", limitMB: 512 });
  const withVolume = { ...PATIENT, volumeMounts: { "/v": "bench" } };
  // After these, the server has a snapshot with the volume mounted.
  for (let round = 0; round < 2; round++) {
    await settle();
    await (await samples.time("createWithNewVolume", () => Sandbox.create(withVolume))).kill();
  }
  await settle();
  for (let round = 0; round < rounds; round++) {
    for (const [name, options] of [["createWithoutVolume", PATIENT], ["createWithVolume", withVolume]]) {
      await settle();
      const sbx = await samples.time(name, () => Sandbox.create(options));
      await samples.time(`${name}.firstWrite`, () => sbx.files.write("/v/small", "text"));
      await sbx.kill();
    }
  }

  const sbx = await Sandbox.create(withVolume);
  await sh(sbx, `head -c ${FILE_BYTES} /dev/urandom | tee /v/big >big; sync`);
  for (let round = 0; round < rounds; round++) {
    for (const [name, path] of [["rootDiskRead", "big"], ["volumeRead", "/v/big"]]) {
      await sh(sbx, "sudo sh -c 'echo 1 >/proc/sys/vm/drop_caches'; cat /dev/null");
      await settle();
      await samples.time(name, () => sh(sbx, `dd if=${path} of=/dev/null bs=1M status=none`));
    }
  }
  await sbx.kill();
  await server.expect(204, "DELETE", "/volumes/bench");
}
