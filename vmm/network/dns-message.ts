/** Just enough of DNS to judge a guest's query and to turn it down. */

const HEADER_BYTES = 12;
const MAX_NAME_BYTES = 255;
const RESPONSE_AND_OPCODE_BITS = 0xf8;
const ZONE_TRANSFER_TYPES = [251, 252];

export const SERVER_FAILURE = 2;
export const REFUSED = 5;

export interface Question {
  name: string;
  /** Where the question ends in the message. */
  end: number;
}

/** Undefined unless the message is an ordinary query for one name: no update, no zone transfer. */
export function parseQuestion(message: Buffer): Question | undefined {
  if (message.length < HEADER_BYTES || message[2] & RESPONSE_AND_OPCODE_BITS || message.readUInt16BE(4) !== 1) return;
  const labels: string[] = [];
  let offset = HEADER_BYTES;
  for (let length; (length = message[offset++]) !== 0; offset += length) {
    if (length === undefined || length > 63 || offset + length > HEADER_BYTES + MAX_NAME_BYTES) return;
    labels.push(message.toString("latin1", offset, offset + length));
  }
  // A dot inside a label would make one name pass for another.
  if (labels.some((label) => label.includes("."))) return;
  const end = offset + 4;
  if (end > message.length || ZONE_TRANSFER_TYPES.includes(message.readUInt16BE(offset))) return;
  return { name: labels.join("."), end };
}

export function errorResponse(query: Buffer, question: Question, code: number): Buffer {
  const response = Buffer.from(query.subarray(0, question.end)).fill(0, 6, HEADER_BYTES);
  // A response, from a server that recurses; "recursion desired" is echoed.
  response[2] = 0x80 | query[2] & 1;
  response[3] = 0x80 | code;
  return response;
}

/** Over TCP, each message follows its length. */
export function framed(message: Uint8Array): Buffer {
  return Buffer.concat([Uint8Array.of(message.length >> 8, message.length & 255), message]);
}

export async function* unframe(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  for await (const chunk of stream) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 2 && pending.length >= 2 + pending.readUInt16BE()) {
      const end = 2 + pending.readUInt16BE();
      yield pending.subarray(2, end);
      pending = pending.subarray(end);
    }
  }
}
