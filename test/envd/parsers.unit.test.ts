import { getSignature } from "e2b";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { cPath, pathText } from "../../envd/files/names.ts";
import { ByteReader, readAll } from "../../envd/http/byte-reader.ts";
import { gunzip, gzip } from "../../envd/http/gzip.ts";
import { readParts } from "../../envd/http/multipart.ts";
import { parseRange } from "../../envd/http/range.ts";
import { readRequest } from "../../envd/http/request.ts";
import { fileSignature, isSignedWith } from "../../envd/signature.ts";
import { concat, decode, encode } from "../../envd/sys/bytes.ts";

fc.configureGlobal({ seed: 49983 });

const stepSizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
/** Full of what looks like the start of a delimiter. */
const trickyText = fc.string({
  unit: fc.constantFrom("\r", "\n", "\r\n", "-", "\r\n--", "0", "é", "x"),
  maxLength: 60,
});

/** Delivers `bytes` in pieces of the given sizes, in rotation. Each is spoilt by the next call, as a source may do. */
function inSteps(bytes, sizes = [Infinity]) {
  let [offset, turn] = [0, 0];
  let piece;
  return () => {
    piece?.fill(0x3f);
    piece = bytes.slice(offset, offset += sizes[turn++ % sizes.length]);
    return Promise.resolve(piece.length > 0 ? piece : undefined);
  };
}

async function textOf(source) {
  return decode(await readAll(source, Infinity));
}

async function partsOf(bytes, contentType, sizes?) {
  const found = [];
  for await (const { filename, content } of readParts(inSteps(bytes, sizes), contentType)) {
    found.push([filename, await textOf(content)]);
  }
  return found;
}

test("pipelined requests come apart however their bytes arrive", async () => {
  const bodies = fc.array(fc.tuple(fc.boolean(), fc.array(trickyText.filter(Boolean), { maxLength: 4 })), {
    maxLength: 4,
  });
  await fc.assert(fc.asyncProperty(bodies, stepSizes, async (requests, sizes) => {
    const wire = requests.map(([isChunked, pieces], i) => {
      const chunks = pieces.map((piece) => `${encode(piece).length.toString(16)};x=y\r\n${piece}\r\n`).join("");
      const rest = isChunked
        ? `Transfer-Encoding: chunked\r\n\r\n${chunks}0\r\nTrailer: z\r\n\r\n`
        : `Content-Length: ${encode(pieces.join("")).length}\r\n\r\n${pieces.join("")}`;
      return `POST /${i}?a=b HTTP/1.1\r\n${rest}`;
    });
    const reader = new ByteReader(inSteps(encode(wire.join("")), sizes));
    for (const [i, [, pieces]] of requests.entries()) {
      const { path, query, body } = await readRequest(reader);
      expect([path, query, await textOf(body)]).toEqual([`/${i}`, "a=b", pieces.join("")]);
    }
    expect(await reader.isAtEnd()).toBe(true);
  }));
});

test.each([
  ["GET /\r\n\r\n", "malformed request line"],
  ["GET / HTTP/1.1\r\nno colon\r\n\r\n", "malformed header"],
  ["GET / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "malformed Content-Length"],
  ["GET / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "malformed Content-Length"],
  ["GET / HTTP/1.1\r\nContent-Length: 3\r\n\r\nab", "ends too early"],
  ["GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "malformed chunk size"],
  ["GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n", "malformed chunk"],
  [`GET / HTTP/1.1\r\nA: ${"a".repeat(70_000)}`, "more than 65536 bytes"],
])("bad request %# is refused", async (wire, message) => {
  const reading = readRequest(new ByteReader(inSteps(encode(wire))));
  await expect(reading.then(({ body }) => textOf(body))).rejects.toThrow(message);
});

test("a form's files keep their whole names and their contents", async () => {
  const name = fc.string({ unit: fc.constantFrom(..."a/ +#';=\"文😀", "%20", "\\a"), minLength: 1 });
  const files = fc.array(fc.tuple(name, trickyText), { minLength: 1, maxLength: 4 });
  await fc.assert(fc.asyncProperty(files, stepSizes, async (entries, sizes) => {
    const form = new FormData();
    for (const [filename, text] of entries) form.append("file", new Blob([text]), filename);
    const message = new Response(form);
    const contentType = message.headers.get("content-type");
    expect(await partsOf(await message.bytes(), contentType, sizes)).toEqual(entries);
  }));
});

test("MIME's escapes are undone, and a cut form is refused", async () => {
  const form = String.raw`--b${"\r\n"}Content-Disposition: form-data; filename="a\\b\"c"; name=file`
    + "\r\n\r\nx\r\n--b--";
  expect(await partsOf(encode(form), "multipart/form-data; boundary=\"b\"")).toEqual([["a\\b\"c", "x"]]);
  await expect(partsOf(encode(form.slice(0, -4)), "multipart/form-data; boundary=b")).rejects.toThrow("ends too early");
});

test("a gzip bomb inflates a few MiB at a time, and damage is noticed", async () => {
  const bomb = await readAll(gzip(inSteps(new Uint8Array(32 << 20), [1 << 20])), Infinity);
  const lengths = [];
  for (let source = gunzip(inSteps(bomb)), bytes; (bytes = await source());) lengths.push(bytes.length);
  expect(lengths.reduce((sum, length) => sum + length)).toBe(32 << 20);
  expect(Math.max(...lengths)).toBeLessThan(5 << 20);

  const small = await readAll(gzip(inSteps(encode("text"))), Infinity);
  for (const damaged of [small.subarray(0, -6), concat([encode("no"), small])]) {
    await expect(textOf(gunzip(inSteps(damaged)))).rejects.toThrow("malformed gzip");
  }
});

test.each([
  ["bytes=2-4", { start: 2, length: 3 }],
  ["bytes=7-", { start: 7, length: 3 }],
  ["bytes=-4", { start: 6, length: 4 }],
  ["bytes=-40", { start: 0, length: 10 }],
  ["bytes=8-99", { start: 8, length: 2 }],
  ["bytes=10-", "unsatisfiable"],
  ["bytes=-0", "unsatisfiable"],
  ["bytes=4-2", undefined],
  ["bytes=0-1,3-4", undefined],
])("range %s of ten bytes", (header, expected) => {
  expect(parseRange(header, 10)).toEqual(expected);
});

test("any name's text leads back to its bytes, and ordinary text is itself", async () => {
  const pieces = [..."é😀\ufffd\ufeffE9F", "EF", "BF", "BD"].map(encode);
  const piece = fc.oneof(fc.constantFrom(...pieces), fc.uint8Array({ min: 1, maxLength: 2 }));
  await fc.assert(
    fc.property(fc.array(piece), (parts) => {
      const bytes = concat(parts);
      expect([...cPath(pathText(bytes))]).toEqual([...bytes, 0]);
    }),
    { numRuns: 2000 },
  );
  for (const name of ["\ufeffa", "文件🐣", "caf\ufffd.txt"]) expect(pathText(encode(name))).toBe(name);
});

test("signatures are the SDK's, and cover every field", async () => {
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: "grapheme", minLength: 1 }), async (path) => {
      const made = await getSignature({
        path,
        operation: "read",
        user: "u",
        expirationInSeconds: 9,
        envdAccessToken: "t",
      });
      const expiration = `${made.expiration}`;
      expect(fileSignature({ path, operation: "read", username: "u", expiration }, "t")).toBe(made.signature);
      const query = { path, username: "u", signature: made.signature, signature_expiration: expiration };
      expect(isSignedWith("t", "GET", new URLSearchParams(query))).toBe(true);
      expect(isSignedWith("t", "POST", new URLSearchParams(query))).toBe(false);
      expect(isSignedWith("other", "GET", new URLSearchParams(query))).toBe(false);
      for (const field in query) {
        expect(isSignedWith("t", "GET", new URLSearchParams({ ...query, [field]: `${query[field]}0` }))).toBe(false);
      }
    }),
    { numRuns: 20 },
  );
});
