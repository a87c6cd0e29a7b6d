/** The little of NFS's wire format that a volume's gate needs: where a call ends, its id and its procedure. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import type { Socket } from "node:net";

const LAST_FRAGMENT = 0x8000_0000;
/** A write of 1 MiB, with its head. */
const MAX_CALL_BYTES = 2 ** 20 + 4096;
const [ID_AT, PROCEDURE_AT] = [4, 24];
/** NULL, GETATTR, FSSTAT, FSINFO and PATHCONF. */
const MOUNTING_PROCEDURES = [0, 1, 18, 19, 20];
/** An RPC reply's length, a place for its id, and: a reply, accepted, no verifier, a system error. */
const FAILURE = [LAST_FRAGMENT + 24, 0, 1, 0, 0, 0, 5];

/** Each with the length that precedes it. */
export async function* callsIn(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  // Joined only once there are enough, or a guest that drips its bytes would have them copied again for each.
  let parts: Uint8Array[] = [];
  let lackingBytes = 4;
  for await (const chunk of chunks) {
    parts.push(chunk);
    if ((lackingBytes -= chunk.length) > 0) continue;
    let unread = Buffer.concat(parts);
    for (let length; (length = bytesNeededBy(unread)) <= unread.length; unread = unread.subarray(length)) {
      yield unread.subarray(0, length);
    }
    [parts, lackingBytes] = [[unread], bytesNeededBy(unread) - unread.length];
  }
}

/** Those of the call that starts there, or until its length has come, those of the length. */
function bytesNeededBy(start: Buffer): number {
  if (start.length < 4) return 4;
  const length = 4 + start.readUInt32BE(0) - LAST_FRAGMENT;
  if (length < PROCEDURE_AT + 4 || length > MAX_CALL_BYTES) throw new Error("The guest sent no whole NFS call");
  return length;
}

/** Leaves out the calls that read or change a file. A guest repeats those until it gets an answer. */
export async function* onlyMountingCalls(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  for await (const call of callsIn(chunks)) {
    if (MOUNTING_PROCEDURES.includes(call.readUInt32BE(PROCEDURE_AT))) yield call;
  }
}

/** A guest would retry a closed port for ever. This gives its programs an I/O error instead. */
export async function failEveryCall(guest: Socket): Promise<void> {
  for await (const call of callsIn(guest)) {
    const reply = Buffer.alloc(4 * FAILURE.length);
    FAILURE.with(1, call.readUInt32BE(ID_AT)).forEach((word, at) => reply.writeUInt32BE(word, 4 * at));
    if (!guest.write(reply)) await once(guest, "drain");
  }
}
