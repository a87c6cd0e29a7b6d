import * as fc from "fast-check";
import { expect, test } from "vitest";
import { SpillingDisk } from "../../vmm/storage/daemon/spilling-disk.ts";
import { digestOf, KiB, noise } from "./fixture.ts";

const SIZE = 64 * KiB;
const anyRange = fc.tuple(fc.constantFrom(512, 4096), fc.nat(7), fc.integer({ min: 1, max: 8 }))
  .map(([unit, at, count]) => [at * unit, count * unit]);
const anyStep = fc.oneof(
  { weight: 4, arbitrary: fc.record({ write: anyRange, seed: fc.nat() }) },
  fc.record({ discard: anyRange }),
  fc.record({ isFull: fc.boolean() }),
  fc.constant({ store: true }),
  fc.constant({ restart: true }),
);

test("writes that find the disk full are read back, outlive a restart, and are stored in their order", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(anyStep, { maxLength: 30, size: "max" }), async (steps) => {
      const dir = await Deno.makeTempDir({ prefix: "brood-spills-" });
      const [expected, stored] = [new Uint8Array(SIZE), new Uint8Array(SIZE)];
      let isFull = true;
      const change = (action) => {
        if (isFull) throw Object.assign(new Error("No space"), { code: "ENOSPC" });
        action();
      };
      let life = 0;
      const open = (ownLife = ++life) => {
        const device = {
          sizeBytes: SIZE,
          read: (target, offset) => target.set(stored.subarray(offset, offset + target.length)),
          write: (data, offset) => change(() => stored.set(data, offset)),
          discard: (offset, length) => change(() => stored.fill(0, offset, offset + length)),
        };
        // Each life gets a copy of the directory, as the one before it is not really dead.
        Deno.mkdirSync(`${dir}/${ownLife}`);
        for (const { name } of ownLife > 1 ? Deno.readDirSync(`${dir}/${ownLife - 1}`) : []) {
          Deno.copyFileSync(`${dir}/${ownLife - 1}/${name}`, `${dir}/${ownLife}/${name}`);
        }
        return new SpillingDisk(device, `${dir}/${ownLife}`);
      };
      let disk = open();
      for (const { write, seed, discard, store, restart, ...step } of steps) {
        isFull = step.isFull ?? isFull;
        if (write) expected.set(noise(write[1], seed), write[0]);
        if (write) await disk.write(noise(write[1], seed), write[0]);
        if (discard) expected.fill(0, discard[0], discard[0] + discard[1]);
        if (discard) await disk.discard(...discard);
        if (store && isFull && disk.hasSpilled) await expect(disk.store()).rejects.toThrow("No space");
        else if (store) await disk.store();
        if (restart) {
          const dead = disk;
          disk = open();
          dead.close();
        }
        const seen = new Uint8Array(SIZE - 1024);
        await disk.read(seen, 1024);
        expect(digestOf(seen)).toBe(digestOf(expected.subarray(1024)));
      }
      isFull = false;
      await disk.store();
      expect([digestOf(stored), disk.hasSpilled]).toEqual([digestOf(expected), false]);
      await Deno.remove(dir, { recursive: true });
    }),
    { seed: 1, numRuns: 60 },
  );
});
