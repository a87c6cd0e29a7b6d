import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseEnvFile } from "../../cli/text-files.ts";
import { NEW_SETTINGS_FILE, parseSettings, withSettings } from "../../infra/deploy/settings-file.ts";

test("any one-line value reads back as it was set, and setting it again changes nothing", async () => {
  const unit = fc.oneof(fc.constantFrom(..."\"'\\$`# =&"), fc.string({ unit: "grapheme", maxLength: 1 }));
  await fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }).filter((value) => /^\P{Cc}+$/u.test(value)), (value) => {
      const text = withSettings(NEW_SETTINGS_FILE, { DATABASE_URL: value });
      expect(parseEnvFile(text, "test")).toEqual({ DATABASE_URL: value });
      expect(withSettings(text, { DATABASE_URL: value })).toBe(text);
    }),
    { seed: 1 },
  );
});

test("the operator's other lines stay, and an empty value removes a setting", () => {
  const text = "# mine\nA=1\nAB=2\nC=3\nA=4\n";
  expect(withSettings(text, { A: "5", C: "", D: "6" })).toBe("# mine\nA=\"5\"\nAB=2\nD=\"6\"\n");
});

test("a setting cannot smuggle in another", () => {
  expect(() => withSettings("", { A: "1\nB=2" })).toThrow("line break");
  expect(() => withSettings("", { "A.*": "1" })).toThrow("cannot be a setting's name");
});

test("a mistyped setting is refused as the server would refuse it", async () => {
  await expect(parseSettings("BROOD_LISTN=:8080\n")).rejects.toThrow("Did you mean BROOD_LISTEN?");
});
