import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { GUARDS } from "./all.ts";

const read = (file) => existsSync(packageFile(file)) ? readFileSync(packageFile(file), "utf8") : "";

test("the text of each guard occurs exactly once in its file", () => {
  const stale = GUARDS.flatMap(({ name, edits }) =>
    edits.filter(({ file, text }) => read(file).split(text).length !== 2).map(({ file }) => `${name} (${file})`)
  );
  expect(stale).toEqual([]);
});

test("the test of each guard exists", () => {
  const stale = GUARDS.filter(({ test: { file, nameParts } }) => {
    // Cases that the lab runs too are in a module beside their test file.
    const source = read(file) && read(file) + read(file.replace(".test.ts", ".ts"));
    return !nameParts.every((part) => source.includes(part));
  });
  expect(stale.map(({ name, test }) => `${name} (${test.file})`)).toEqual([]);
});
