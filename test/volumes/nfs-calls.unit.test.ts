import * as fc from "fast-check";
import { expect, test } from "vitest";
import { callsIn, onlyMountingCalls } from "../../vmm/network/nfs-calls.ts";

const [GETATTR, LOOKUP, READ, WRITE, FSINFO] = [1, 3, 6, 7, 19];

function callOf(procedure, body = []) {
  const call = Buffer.concat([Buffer.alloc(28), Buffer.from(body)]);
  call.writeUInt32BE(0x8000_0000 + call.length - 4);
  call.writeUInt32BE(procedure, 24);
  return call;
}

async function* inPieces(bytes, pieceBytes) {
  for (let at = 0; at < bytes.length; at += pieceBytes) yield bytes.subarray(at, at + pieceBytes);
}

test("calls come out whole, however their bytes arrive", async () => {
  const calls = fc.array(fc.tuple(fc.nat(21), fc.uint8Array()).map((parts) => callOf(...parts)));
  await fc.assert(
    fc.asyncProperty(calls, fc.integer({ min: 1, max: 200 }), async (sent, pieceBytes) => {
      expect(await Array.fromAsync(callsIn(inPieces(Buffer.concat(sent), pieceBytes)))).toEqual(sent);
    }),
    { seed: 16 },
  );
});

test("a guest that may only mount gets no call through that reads or changes a file", async () => {
  const sent = [FSINFO, LOOKUP, WRITE, GETATTR, READ].map((procedure) => callOf(procedure));
  expect(await Array.fromAsync(onlyMountingCalls(inPieces(Buffer.concat(sent), 50)))).toEqual([sent[0], sent[3]]);
});

test.each([["too long", 0x8fff_ffff], ["too short", 0x8000_0004], ["in fragments", 100]])(
  "a call that is %s ends the connection",
  async (_, mark) => {
    const call = callOf(GETATTR);
    call.writeUInt32BE(mark);
    await expect(Array.fromAsync(callsIn(inPieces(call, 50)))).rejects.toThrow("no whole NFS call");
  },
);
