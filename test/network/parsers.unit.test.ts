import * as fc from "fast-check";
import { Duplex } from "node:stream";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { framed, parseQuestion, unframe } from "../../vmm/network/dns-message.ts";
import { checkEgressPolicy, deniesByDefault, judgeName, parseEgressPolicy } from "../../vmm/network/egress-policy.ts";
import { anyContains, formatAddress, formatRange, parseAddress, parseRange } from "../../vmm/network/ipv4.ts";
import { OPEN_EGRESS } from "../../vmm/network/network.ts";
import { isAddressDenied, parseOperatorPolicy } from "../../vmm/network/operator-policy.ts";
import { MAX_OPENING_BYTES, serverNameIn } from "../../vmm/network/server-name.ts";

const SEEDED = { seed: 6 };
const address = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const cidr = fc.tuple(address, fc.nat(32)).map(([first, length]) => `${formatAddress(first)}/${length}`);
const rulesOf = (policy) => parseEgressPolicy({ ...OPEN_EGRESS, ...policy });

/** `bytes` with a few of them changed. */
const damaged = (bytes) =>
  fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { maxLength: 4 }).map((changes) => {
    const copy = Buffer.from(bytes);
    for (const [offset, value] of changes) copy[offset] = value;
    return copy;
  });

describe("policies", () => {
  test("a range holds the address that it was written with, and survives being written again", async () => {
    await fc.assert(
      fc.property(cidr, (text) => {
        const range = parseRange(text);
        expect(anyContains([range], parseAddress(text.split("/")[0]))).toBe(true);
        expect(parseRange(formatRange(range))).toEqual(range);
      }),
      SEEDED,
    );
  });

  test.each([
    ...["", "1.2.3", "010.0.0.1", "192.0.2.256", "192.0.2.1/33", "192.0.2.1/", "192.0.2.1\n", "2001:db8::1"],
    ...["a..test", "*a.test", "a.*.test", "*.", "http://a.test", "a.test:80", "a.test; flush ruleset", "\u212a.test"],
  ])("the allowOut entry %j is refused by name", (entry) => {
    expect(() => checkEgressPolicy({ ...OPEN_EGRESS, allowOut: ["a.test", entry] })).toThrow(JSON.stringify(entry));
  });

  test("denyOut takes no domain, ignores IPv6, and has a limit", () => {
    expect(() => rulesOf({ denyOut: ["a.test"] })).toThrow("domains can only be allowed");
    expect(rulesOf({ denyOut: ["::/0"] }).denied).toEqual([]);
    expect(() => rulesOf({ denyOut: Array(1025).fill("192.0.2.1") })).toThrow("the limit is 1024");
  });

  test.each([
    ["a.test", ["a.test", "A.TEST."], ["b.a.test", "aa.test", "a.test.evil", "a.test\0"]],
    ["*.a.test", ["b.a.test", "c.b.a.test"], ["a.test", "ba.test", ".a.test", "x y.a.test"]],
    ["*", ["a.test"], ["192.0.2.1", ""]],
  ])("the pattern %s", (pattern, matching, others) => {
    const rules = rulesOf({ allowOut: [pattern] });
    expect([...matching, ...others].filter((name) => judgeName(rules, name))).toEqual(matching);
  });

  test("a policy that denies every address, in however many pieces, denies by default", () => {
    expect(deniesByDefault(rulesOf({ denyOut: ["128.0.0.0/1", "0.0.0.0/2", "64.0.0.0/2"] }))).toBe(true);
    expect(deniesByDefault(rulesOf({ denyOut: ["128.0.0.0/1", "0.0.0.0/2"] }))).toBe(false);
    expect(deniesByDefault(rulesOf({ internet: false, allowOut: ["0.0.0.0/0"] }))).toBe(false);
  });

  test("the host's own connections obey the deny list", () => {
    const policy = parseOperatorPolicy({ allowedRanges: ["10.1.0.0/16", "127.0.0.0/8"] });
    const denied = ["10.2.0.1", "169.254.0.1", "127.0.0.2", "0.0.0.0", "::1", "fd00::1", "fe80::1%lo", "::ffff:a02:1"];
    // Not in 203.0.113.0/24, of which a cluster test that runs alongside gives this host an address.
    const others = ["10.1.0.1", "198.51.100.200", "2001:db8::1"];
    expect([...denied, "2002:a02:1::", "junk", ...others].filter((ip) => !isAddressDenied(policy, ip))).toEqual(others);
  });
});

describe("a connection's server name", () => {
  const clientHello = (servername?) =>
    new Promise((resolve) => {
      connect({ servername, socket: new Duplex({ read() {}, write: resolve }) });
    }).then(Buffer.from);

  test("is found in a real ClientHello, once all of it is there", async () => {
    const hello = await clientHello("a.test");
    expect(serverNameIn(hello)).toEqual({ name: "a.test" });
    for (let length = 1; length < hello.length; length++) {
      expect(serverNameIn(hello.subarray(0, length))).toBe("incomplete");
    }
    await fc.assert(fc.property(damaged(hello), (bytes) => void serverNameIn(bytes)), { ...SEEDED, numRuns: 3000 });
  });

  test.each([[["a.test"], { name: "a.test" }], [["a.test", "b.test"], "nameless"]])(
    "in a ClientHello that lists %j is %j",
    (names, expected) => {
      const sized = (bytes) => [0, bytes.length, ...bytes];
      const extension = [0, 0, ...sized(sized(names.flatMap((name) => [0, ...sized(Buffer.from(name))])))];
      const hello = [...Array(2 + 32 + 4).fill(0), ...sized(extension)];
      expect(serverNameIn(Buffer.from([22, 3, 1, ...sized([1, 0, ...sized(hello)])]))).toEqual(expected);
    },
  );

  test.each([
    ["GET / HTTP/1.1\r\nhost:a.test:81 \r\n\r\nHost: b.test", { name: "a.test" }],
    ["GET / HTTP/1.1\r\nHost: a.test\r\n", "incomplete"],
    ["GE", "incomplete"],
    ["GET / HTTP/1.0\r\n\r\n", "nameless"],
    ["GET / HTTP/1.1\r\nHost: a.test\r\nHost : b.test\r\n\r\n", "nameless"],
    ["GET / HTTP/1.1\nHost: b.test\r\nHost: a.test\r\n\r\n", "nameless"],
    ["GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "nameless"],
    ["CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n", "nameless"],
    ["SSH-2.0", "nameless"],
  ])("in %j is %j", (text, expected) => expect(serverNameIn(Buffer.from(text))).toEqual(expected));

  test("is not awaited for ever", () => {
    expect(serverNameIn(Buffer.from("GET /".padEnd(MAX_OPENING_BYTES, "a")))).toBe("nameless");
  });
});

describe("DNS", () => {
  const query = (labels, { flags = 1, questions = 1, type = 1 } = {}) =>
    Buffer.from([
      ...[0, 7, flags, 0, 0, questions, 0, 0, 0, 0, 0, 0],
      ...labels.flatMap((label) => [label.length, ...Buffer.from(label)]),
      ...[0, 0, type, 0, 1],
    ]);

  test("only a plain query for one name is passed on", () => {
    expect(parseQuestion(query(["a", "test"]))).toEqual({ name: "a.test", end: 24 });
    for (const options of [{ flags: 0x80 }, { flags: 5 << 3 }, { questions: 2 }, { type: 252 }]) {
      expect(parseQuestion(query(["a", "test"], options))).toBeUndefined();
    }
    expect(parseQuestion(query(["secret", "a.test"]))).toBeUndefined();
    expect(parseQuestion(query(Array(5).fill("a".repeat(63))))).toBeUndefined();
  });

  test("a damaged query is never read past its end", async () => {
    await fc.assert(
      fc.property(damaged(query(["a", "test"])), fc.nat(24), (bytes, length) => {
        expect(parseQuestion(bytes.subarray(0, length))?.end ?? 0).toBeLessThanOrEqual(length);
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });

  test("messages come out of a TCP stream whole, wherever it is cut", async () => {
    const messages = fc.array(fc.uint8Array({ maxLength: 300 }).map(Buffer.from));
    await fc.assert(
      fc.asyncProperty(messages, fc.nat(60), async (sent, cut) => {
        const stream = Buffer.concat(sent.map(framed));
        expect(await Array.fromAsync(unframe([stream.subarray(0, cut), stream.subarray(cut)]))).toEqual(sent);
      }),
      SEEDED,
    );
  });
});
