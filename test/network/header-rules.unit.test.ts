import * as fc from "fast-check";
import { expect, test } from "vitest";
import { aptProxyVariables } from "../../vmm/assets/apt-proxy.ts";
import { parseHeaderRules, parseValue } from "../../vmm/interception/header-rules.ts";
import { HeaderValues } from "../../vmm/interception/header-values.ts";
import { addressesIn, addressResponse, parseQuestion } from "../../vmm/network/dns-message.ts";

const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, at) => entry(at)));
const withValue = (value) => ({ "a.test": { key: value } });

test.each([
  [{ "*": {} }, "is not a name"],
  [{ "a.*.test": {} }, "is not a name"],
  [{ "203.0.113.1": {} }, "is not a name"],
  [{ "a.test": {}, "A.test": {} }, "two rules"],
  [many(11, (at) => [`s${at}.test`, {}]), "more than 10 sites"],
  [{ "a.test": many(21, (at) => [`h${at}`, ""]) }, "more than 20 headers"],
  [{ "a.test": { "a b": "" } }, "not a header's name"],
  [{ "a.test": { Host: "b.test" } }, "cannot set the header host"],
  [{ "a.test": { a: "", A: "" } }, "a header twice"],
  [withValue("x".repeat(2049)), "longer than 2048"],
  [withValue("a\nb: c"), "line break"],
  [withValue("${e2b.secrets.a"), "not closed"],
  [withValue("${e2b.secrets.}"), "empty"],
  [withValue("${e2b.secrets.${e2b.secrets.a}}"), "nested"],
  [withValue("${e2b.secrets.v2.a}${e2b.identity.tokens.b}"), "both"],
  [withValue(Array.from({ length: 33 }, (_, at) => `\${e2b.secrets.s${at}}`).join("")), "more than 32 secrets"],
])("rules %# are refused by name", (sites, message) => expect(() => parseHeaderRules(sites)).toThrow(message));

test("whatever a secret holds, a filled value is its text or nothing, and is never read as a placeholder", async () => {
  const text = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("a\r\nb", "\0", "${e2b.secrets.key}", "$&"));
  const rule = { header: "key", text: "", ...parseValue("${HOME}<${e2b.secrets.KEY}>") };
  await fc.assert(
    fc.asyncProperty(text, async (value) => {
      const values = new HeaderValues((_, { name }) => Promise.resolve({ name, value, validForMs: 0 }));
      const filled = await values.fill({}, rule);
      expect(filled.secrets).toEqual(["key"]);
      if ([..."\r\n\0"].some((end) => value.includes(end))) expect(filled.value).toBeUndefined();
      else expect(String(Buffer.from(filled.value, "latin1"))).toBe(`\${HOME}<${value}>`);
    }),
    { seed: 17, numRuns: 300 },
  );
});

test("a value outlasts an outage of the database, but not its deletion", async () => {
  const answers = [() => ({ name: "a", value: "v", validForMs: 0 }), () => Promise.reject(new Error()), () => {}];
  const values = new HeaderValues(() => Promise.try(answers.shift()));
  const fill = async () => (await values.fill({}, { header: "key", ...parseValue("${e2b.secrets.a}") })).value;
  expect([await fill(), await fill(), await fill()]).toEqual(["v", "v", undefined]);
});

test("the addresses in a response are read, and no bytes make that throw", async () => {
  const query = Buffer.from([0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 97, 0, 0, 1, 0, 1]);
  const question = parseQuestion(query);
  expect(addressesIn(addressResponse(query, question, "203.0.113.9"), question)).toEqual(["203.0.113.9"]);
  const junk = fc.uint8Array({ maxLength: 80, size: "max" });
  await fc.assert(fc.property(junk, (bytes) => void addressesIn(Buffer.from(bytes), question)), {
    seed: 17,
    numRuns: 3000,
  });
});

test("HTTPS_PROXY alone serves apt too", () => {
  expect(aptProxyVariables({ HTTPS_PROXY: "a", NO_PROXY: "b" })).toEqual({
    https_proxy: "a",
    http_proxy: "a",
    no_proxy: "b",
  });
  expect(aptProxyVariables({})).toEqual({});
});
