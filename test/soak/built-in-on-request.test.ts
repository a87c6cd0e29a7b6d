/** A built-in template that the cache lacks. A test has no network, so it plays another process that is making it. */
import { Sandbox } from "e2b";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { expect, test } from "vitest";
import { Cache } from "../../vmm/assets/cache.ts";
import { BASE } from "../../vmm/assets/recipes/base.ts";
import { DESKTOP } from "../../vmm/assets/recipes/desktop.ts";
import { templateDisk } from "../../vmm/assets/templates.ts";
import { namesIn } from "../../vmm/sys/files.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { eventually, TestServer } from "../support/server.ts";

test("the server serves meanwhile, and a create is told what it waits for until it is there", async () => {
  await using dir = await mkdtempDisposable(`${tmpdir()}/brood-cache-`);
  const cache = new Cache(dir.path);
  await Deno.chmod(cache.dir, 0o755);
  await using server = new TestServer({ BROOD_CACHE_DIR: cache.dir, BROOD_PREPARED_TEMPLATES: "desktop" });
  for (const name of await namesIn(CACHE_DIR)) {
    if (!/^(\.|template-desktop)/.test(name)) await Deno.symlink(`${CACHE_DIR}/${name}`, `${cache.dir}/${name}`);
  }
  using lock = await Deno.open(`${cache.dir}/.template-desktop.lock`, { create: true, write: true });
  await lock.lock(true);
  await server.start();
  const create = (name) => Sandbox.create(name, { ...server.sdkOptions, ...PATIENT });

  await eventually(() => expect(server.output).toContain("making the desktop template"));
  await expect(create("desktop")).rejects.toThrow(/desktop is being made.*Progress: Waiting for another process/);
  expect(await sh(await create("base"), "echo served")).toBe("served");

  await Deno.symlink(cache.pathOf(templateDisk(BASE)), cache.pathOf(templateDisk(DESKTOP)));
  await lock.unlock();
  await eventually(() => expect(create("desktop")).rejects.toThrow("Progress: booting"));
  expect(await sh(await eventually(() => create("desktop"), 300_000), "echo made")).toBe("made");
}, 600_000);
