import * as fc from "fast-check";
import { Buffer } from "node:buffer";
import { expect, test } from "vitest";
import { MAX_TEXT_FILE_BYTES, parseEnvFile, parseKeyFile, readText, readTextFile } from "../../cli/text-files.ts";

const read = (bytes) => readText(ReadableStream.from([Buffer.from(bytes)]), "the file");
const TEXT = "A=café\n\nB=2\n";

test.each([
  ["CRLF", TEXT.replaceAll("\n", "\r\n")],
  ["CR", TEXT.replaceAll("\n", "\r")],
  ["CRLF converted twice", TEXT.replaceAll("\n", "\r\r\n")],
  ["a byte order mark", `\ufeff${TEXT}`],
  ["UTF-16, as PowerShell writes", Buffer.from(`\ufeff${TEXT}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${TEXT}`, "utf16le").swap16()],
])("a file with %s reads the same", async (_name, bytes) => expect(await read(bytes)).toBe(TEXT));

test("a replacement character that is really in the file is text", async () => {
  expect(await read("# \ufffd\n")).toBe("# \ufffd\n");
});

test("what is not text, is too large or is absent is refused by name", async () => {
  await expect(read(Buffer.from(TEXT, "latin1"))).rejects.toThrow("the file is not UTF-8 text");
  await expect(read(Buffer.from("A=1", "utf16le"))).rejects.toThrow("the file is not UTF-8 text");
  await expect(read("a".repeat(MAX_TEXT_FILE_BYTES + 1))).rejects.toThrow("the file is over the limit");
  await expect(readTextFile("/absent.env")).rejects.toThrow("Cannot read /absent.env: No such file or directory");
});

test.each([
  ["A=b", "b"],
  ["  export A = b  ", "b"],
  ["A=b\u00a0", "b"],
  ["A=", ""],
  ["A= # none", ""],
  ["A=b#c", "b#c"],
  ["A=b c # why", "b c"],
  ["A=x=y", "x=y"],
  [`A=" b # c " # why`, " b # c "],
  [String.raw`A="say \"$HOME\" in C:\new"`, String.raw`say "$HOME" in C:\new`],
  [String.raw`A='\"'`, String.raw`\"`],
  ["A=“b c”", "b c"],
  ["# A=1\nA=2\nA=3", "3"],
])("the env file %j gives %j", (text, value) => expect(parseEnvFile(text, ".env")).toEqual({ A: value }));

test.each(["hunter2", `A="hunter2`, `A="x" hunter2`, "A: hunter2", "A-B=hunter2"])(
  "the line %j is refused by its number, without being shown",
  (line) => expect(() => parseEnvFile(`OK=1\n${line}`, ".env")).toThrow(/^\.env, line 2: (?!.*hunter2)/),
);

test("any line of text survives double quotes", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (value) => {
      expect(parseEnvFile(`A="${value.replace(/["\\]/g, "\\$&")}"`, ".env").A).toBe(value);
    }),
    { seed: 1 },
  );
});

test.each([
  "e2b_1f",
  " e2b_1f \n\n",
  `"e2b_1f"`,
  "# ci\ne2b_1f",
  "export E2B_API_URL=http://x\nexport E2B_API_KEY='e2b_1f'",
])(
  "the key file %j gives its key",
  (text) => expect(parseKeyFile(text, "key")).toBe("e2b_1f"),
);

test.each(["", "e2b_1\ne2b_2", "my key", "e2b_\u200b1f"])(
  "the key file %j is refused",
  (text) => expect(() => parseKeyFile(text, "key")).toThrow("key should hold one API key"),
);
