import * as fc from "fast-check";
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { BuildLog } from "../../api/builds/log.ts";
import { effectOf, parseSteps, titleOf } from "../../api/builds/steps.ts";
import { expandVariables } from "../../api/builds/variables.ts";

const defaults = { user: "ann", workdir: "/w", env: { A: "a", EMPTY: "", SELF: "$SELF", V: "3.12.1" } };
const effect = (type, ...args) => effectOf(parseSteps([{ type, args }])[0], defaults);

test.each([
  ["$A-${A}b$Ab", "a-ab"],
  ["${EMPTY:-$A} ${A:-x} ${A:+set} ${EMPTY:+set}", "a a set "],
  ["\\$A $ $1 $(id) `id` $SELF $constructor", "$A $ $1 $(id) `id` $SELF "],
  ["$HOME/bin:$PATH", "/home/ann/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
  ["/cuda${L:+:${L}} /cuda${A:+:${A}}", "/cuda /cuda:a"],
  ["${L:-${A}} ${L-d} ${EMPTY-d}. ${EMPTY+set} ${L+set}.", "a d . set ."],
  ["${V%.*} ${V%%.*} ${V#*.} ${V##*.} ${V/./-} ${V//./}", "3.12 3 12.1 1 3-12.1 3121"],
  ["it's \"so\" C:\\dir\\ $$ $2b$12$ <<", "it's \"so\" C:\\dir\\ $$ $2b$12$ <<"],
])("%s expands to %s", (text, expanded) => expect(expandVariables(text, defaults)).toBe(expanded));

test.each([
  ["${L:?is needed}", "L: is needed"],
  ["s3cret${A", "missing '}'"],
  ["${A:1:2}", "unsupported modifier"],
  ["${A^^}", "unsupported modifier"],
  ["${V##*1*2*3}", "one *"],
  ["${V%$A}", "plain characters"],
  ["${A:-".repeat(20_000), "Cannot expand"],
])("a reference that cannot be expanded fails, and its text is not quoted: %#", (text, reason) => {
  expect(() => expandVariables(text, defaults)).toThrow(reason);
  expect(() => expandVariables(text, defaults)).not.toThrow("s3cret");
});

test("defaults and alternatives, however nested, expand as they do in bash", async () => {
  const name = fc.constantFrom("A", "EMPTY", "UNSET");
  const { word } = fc.letrec((tie) => ({
    word: fc.array(fc.oneof({ maxDepth: 3 }, fc.constantFrom("x", "/", ":"), tie("reference")), { maxLength: 3 })
      .map((parts) => parts.join("")),
    reference: fc.tuple(name, fc.constantFrom(":-", "-", ":+", "+"), tie("word")).map((parts) =>
      `\${${parts.join("")}}`
    ),
  }));
  const words = await fc.sample(word, { seed: 1, numRuns: 500 });
  const input = words.map((text) => `echo "${text}"\n`).join("");
  const inBash = execFileSync("/bin/bash", ["--norc"], { input, env: defaults.env, encoding: "utf8" });
  expect(words.map((text) => `${expandVariables(text, defaults)}\n`).join("")).toBe(inBash);
});

test("variables cannot grow without bound", () => {
  expect(() => expandVariables("$A".repeat(200), { ...defaults, env: { A: "x".repeat(1000) } })).toThrow("expands to");
  expect(() => effect("ENV", ..."BCD".split("").flatMap((name) => [name, "x".repeat(100_000)]))).toThrow("in all");
});

test("steps change the defaults, and only some need a guest", () => {
  expect(effect("ENV", "A", "new", "B", "$A")).toEqual({ defaults: { env: { ...defaults.env, A: "new", B: "a" } } });
  expect(effect("WORKDIR", "../x/$A").defaults).toEqual({ workdir: "/x/a" });
  expect([effect("WORKDIR", "/"), effect("USER", "root"), effect("USER", "7:8")].map(({ action }) => action))
    .toEqual([undefined, undefined, undefined]);
  expect(effect("RUN", "id", "root")).toEqual({ action: { ...defaults, command: "id", user: "root" } });
});

test.each(["", "a b", "a:b:c", "a\nroot::0:0:::", "../etc", "-r"])("%j cannot be a user", (name) => {
  expect(() => effect("USER", name)).toThrow("user or user:group");
});

test("the log shows the names of variables, not their values", () => {
  expect(titleOf(parseSteps([{ type: "ENV", args: ["TOKEN", "secret", "B", "c"] }])[0])).toBe("ENV TOKEN B");
});

test("a flood of output is cut short, but its end is kept for the error", async () => {
  const rows = [];
  const db = { insert: () => ({ values: (batch) => ({ onConflictDoNothing: () => rows.push(...batch) }) }) };
  const log = new BuildLog(db, "build");
  {
    using output = log.output();
    output.write("line\n".repeat(30_000));
    for (let piece = 0; piece < 100; piece++) output.write("x".repeat(10_000));
    output.write("\nthe end");
  }
  await log.flush();
  expect(rows).toHaveLength(20_001);
  expect(rows.at(-1).level).toBe("warn");
  expect(log.tail.slice(-2)).toEqual(["x".repeat(2000), "the end"]);
});
