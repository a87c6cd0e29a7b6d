/** What the manual points at must exist. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { packageFile } from "../vmm/sys/package-files.ts";

const PAGES = [
  "README.md",
  ...readdirSync(packageFile("docs")).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`),
];

const read = (path) => readFileSync(packageFile(path), "utf8");
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

/** As GitHub makes them. */
const anchorsOf = (page) =>
  captures(read(page), /^#+ (.*)$/gm).map((title) => title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));

test.each(PAGES)("the links of %s lead somewhere", (page) => {
  const broken = captures(read(page), /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(packageFile(target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test.each(PAGES)("the source files and scripts that %s names exist", (page) => {
  const paths = captures(read(page), /`((?:api|cli|envd|infra|migrations|openapi|test|vmm)\/[\w./-]*)`/g);
  expect(paths.filter((path) => !existsSync(packageFile(path)))).toEqual([]);
  const { scripts } = JSON.parse(read("package.json"));
  expect(captures(read(page), /npm run ([\w:]+)/g).filter((name) => !(name in scripts))).toEqual([]);
});

test("the README lists every page", () => {
  expect(PAGES.slice(1).filter((page) => !read("README.md").includes(`](${page})`))).toEqual([]);
});
