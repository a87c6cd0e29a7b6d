import { expect, test } from "vitest";
import { Keyring } from "../../api/secrets/keyring.ts";

test("a value opens only in its own row, unaltered, and under a key that sealed it", async () => {
  const sealed = await new Keyring({ keys: ["old"] }).seal("a", "välue");
  const keyring = new Keyring({ keys: ["new", "old"] });
  expect([await keyring.open("a", sealed), keyring.isUnderFirstKey(sealed)]).toEqual(["välue", false]);
  await expect(keyring.open("b", sealed)).rejects.toThrow("cannot be decrypted");
  await expect(keyring.open("a", sealed.replace(/[^.]+$/, "A".repeat(22)))).rejects.toThrow("decryption");
  await expect(new Keyring({ keys: ["new"] }).open("a", sealed)).rejects.toThrow("which this server lacks");
  expect(() => new Keyring({ keys: [] }).seal("a", "")).toThrow("BROOD_SECRET_KEYS");
});
