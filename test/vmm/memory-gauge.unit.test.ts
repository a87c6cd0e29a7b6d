import { expect, test } from "vitest";
import { furthestOverShare } from "../../api/sandboxes/pressure.ts";
import { levelOf } from "../../vmm/machines/memory-gauge.ts";

const room = (totalGiB, availableGiB) => ({ totalBytes: totalGiB * 2 ** 30, availableBytes: availableGiB * 2 ** 30 });

test.each([
  ["ample", [room(200, 11)], false],
  ["short", [room(200, 11)], true],
  ["ample", [room(200, 21)], true],
  ["short", [room(200, 9)], false],
  ["critical", [room(200, 1.9)], false],
  ["short", [room(8, 0.9)], false],
  ["short", [room(200, 150), room(2, 0.4)], false],
])("memory is %s with %j, stalling: %s", (level, rooms, isStalling) => {
  expect(levelOf(rooms, () => isStalling)).toBe(level);
});

test("a large guest that uses little of its size is spared before a small one that uses all", () => {
  const guest = (memoryMiB, ownBytes) => ({ size: { memoryMiB }, activity: { ownBytes } });
  const guests = [guest(16_384, 3000), guest(2048, 2000), guest(512, 500)];
  expect(furthestOverShare(guests)).toBe(guests[1]);
});
