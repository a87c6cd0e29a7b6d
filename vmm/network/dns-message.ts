/** Just enough of DNS to judge a guest's query, to answer it, and to see what it learnt. */

const HEADER_BYTES = 12;
const MAX_NAME_BYTES = 255;
const RESPONSE_AND_OPCODE_BITS = 0xf8;
const ZONE_TRANSFER_TYPES = [251, 252];

const ADDRESS_TYPE = 1;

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

/** Gives `address` to a query for an IPv4 address, and nothing to any other. */
export function addressResponse(query: Buffer, question: Question, address: string): Buffer {
  const response = errorResponse(query, question, 0);
  if (query.readUInt16BE(question.end - 4) !== ADDRESS_TYPE) return response;
  response.writeUInt16BE(1, 6);
  // A pointer to the question's name, the type, class IN, no time to live, and four bytes.
  const record = [0xc0, HEADER_BYTES, 0, ADDRESS_TYPE, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split(".").map(Number)];
  return Buffer.concat([response, Uint8Array.from(record)]);
}

export function isSuccess(response: Buffer): boolean {
  return (response[3] & 0xf) === 0;
}

/** The IPv4 addresses among the answers, as far as those can be read. */
export function addressesIn(response: Buffer, question: Question): string[] {
  const [POINTER, FIXED_BYTES] = [0xc0, 10];
  const addresses: string[] = [];
  for (let offset = question.end, left = response[7]; left > 0; left--) {
    while (response[offset] > 0 && response[offset] < POINTER) offset += 1 + response[offset];
    offset += response[offset] === 0 ? 1 : 2;
    if (offset + FIXED_BYTES > response.length) break;
    const type = response.readUInt16BE(offset);
    const data = response.subarray(offset + FIXED_BYTES).subarray(0, response.readUInt16BE(offset + FIXED_BYTES - 2));
    if (type === ADDRESS_TYPE && data.length === 4) addresses.push(data.join("."));
    offset += FIXED_BYTES + data.length;
  }
  return addresses;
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
