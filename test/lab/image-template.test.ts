import { Sandbox, Template, waitForFile } from "e2b";
import { describe, expect, test } from "vitest";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { startRegistry } from "../support/registry.ts";
import { SLOWDOWN, TestServer } from "../support/server.ts";
import { release } from "./installed-firecracker.ts";

describe.skipIf(!release)("on jailed Firecracker and ublk", () => {
  test("an image is converted, built into a template and run", async () => {
    await using undo = new AsyncDisposableStack();
    const registry = undo.adopt(await startRegistry(), (registry) => registry.stop());
    const server = undo.use(
      new TestServer({
        BROOD_HYPERVISOR: "firecracker",
        BROOD_DISK_TRANSPORT: "ublk",
        BROOD_PRIVATE_REGISTRIES: registry.url,
      }),
    );
    await server.start({ seeded: false });
    const layers = [
      [...busyboxEntries(), { path: "gone" }],
      [{ path: ".wh.gone" }, { path: "top", content: "layer\n" }],
    ];
    const image = await registry.push("lab", imageOf(layers.map((entries) => layerOf(entries)), { Env: ["A=env"] }));

    const options = { ...server.sdkOptions, requestTimeoutMs: 60_000 * SLOWDOWN };
    const template = Template().fromImage(image).runCmd("echo step >step")
      .setStartCmd("echo started >/dev/shm/mark", waitForFile("/dev/shm/mark"));
    await Template.build(template, "lab", { ...options, cpuCount: 1, memoryMB: 256 });
    const sandbox = await Sandbox.create("lab", options);
    const command = "test ! -e /gone && echo $A $(cat /top step /dev/shm/mark)";
    expect((await sandbox.commands.run(command, { timeoutMs: 0 })).stdout).toBe("env layer step started\n");
  }, 240_000 * SLOWDOWN);
});
