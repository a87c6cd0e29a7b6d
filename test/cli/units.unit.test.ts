import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, formatSize, parseDurationMs, parseSizeBytes } from "../../cli/units.ts";

test.each([
  ["250ms", 250],
  ["90s", 90_000],
  [" 5 min ", 300_000],
  ["1h30m", 5_400_000],
  ["1 Hour 30 minutes", 5_400_000],
  ["1.5d", 129_600_000],
  ["0", 0],
])("the duration %j is %d ms", (text, ms) => expect(parseDurationMs(text)).toBe(ms));

test.each(["", "5", "-5s", "1h30", "5 fortnights", "1,5h", "1e3s", "1..5s", "1mo", `${"9".repeat(20)}d`])(
  "%j is not a duration",
  (text) => expect(() => parseDurationMs(text)).toThrow(`"${text}" is not a duration`),
);

test.each([
  ["512MiB", 2 ** 29],
  ["512 mb", 2 ** 29],
  ["512Mi", 2 ** 29],
  ["1.5G", 1.5 * 2 ** 30],
  ["100B", 100],
  ["0", 0],
])("the size %j is %d bytes", (text, bytes) => expect(parseSizeBytes(text)).toBe(bytes));

test.each(["", "512", "-1G", "1,5G", "1,024 MiB", "2 gigs", "1iB", "99999999T"])(
  "%j is not a size",
  (text) => expect(() => parseSizeBytes(text)).toThrow(`"${text}" is not a size`),
);

test("a bare number takes the unit that the caller names", () => {
  expect(parseDurationMs("300", "s")).toBe(300_000);
  expect(parseSizeBytes("512", "MiB")).toBe(2 ** 29);
});

test("what is printed reads back as nearly the same amount", async () => {
  await fc.assert(
    fc.property(fc.integer({ min: 1000, max: 2 ** 48 }), (amount) => {
      expect(Math.abs(parseSizeBytes(formatSize(amount)) / amount - 1)).toBeLessThanOrEqual(0.05);
      expect(parseDurationMs(formatDuration(amount))).toBeGreaterThan(amount / 2);
      expect(parseDurationMs(formatDuration(amount))).toBeLessThanOrEqual(amount);
    }),
    { seed: 1 },
  );
});
