import { Sandbox } from "e2b";
import { expect } from "vitest";
import { PATIENT, sh } from "./guest.ts";

export async function create(server, body) {
  const { sandboxID } = await server.expect(201, "POST", "/v2/sandboxes", {
    templateID: "base",
    timeout: 3600,
    ...body,
  });
  return await Sandbox.connect(sandboxID, PATIENT);
}

/** As the guest has them. Its kernel keeps some of the memory for itself. */
export async function expectSize(sandbox, vcpus, memoryMiB) {
  const [cores, totalMiB] = (await sh(sandbox, "nproc; free -m | awk '/Mem/ { print $2 }'")).split("\n").map(Number);
  expect([cores, Math.ceil(totalMiB / 128) * 128]).toEqual([vcpus, memoryMiB]);
  expect(await sandbox.getInfo()).toMatchObject({ cpuCount: vcpus, memoryMB: memoryMiB });
}

export const promisedMiB = async (server) =>
  (await server.expect(200, "GET", "/nodes"))[0].metrics.allocatedMemoryBytes / 2 ** 20;
