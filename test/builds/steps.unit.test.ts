import { expect, test } from "vitest";
import { BuildLog } from "../../api/builds/log.ts";
import { effectOf, parseSteps, titleOf } from "../../api/builds/steps.ts";
import { expandVariables } from "../../api/builds/variables.ts";

const defaults = { user: "ann", workdir: "/w", env: { A: "a", EMPTY: "", SELF: "$SELF" } };
const effect = (type, ...args) => effectOf(parseSteps([{ type, args }])[0], defaults);

test.each([
  ["$A-${A}b$Ab", "a-ab"],
  ["${EMPTY:-$A} ${A:-x} ${A:+set} ${EMPTY:+set}", "a a set "],
  ["\\$A $ $1 $(id) `id` $SELF $constructor", "$A $ $1 $(id) `id` $SELF "],
  ["$HOME/bin:$PATH", "/home/ann/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
])("%s expands to %s", (text, expanded) => expect(expandVariables(text, defaults)).toBe(expanded));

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
