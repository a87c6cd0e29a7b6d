import { type DescMessage, fromBinary, fromJson, type JsonValue, type Message, toBinary } from "@bufbuild/protobuf";
import { asRefusal, Refusal } from "../errors.ts";
import { decode, encode } from "../sys/bytes.ts";

/** Requests are checked against their schema. Responses are built in their JSON form, which all SDKs ask for. */
export interface Codec {
  parse(schema: DescMessage, bytes: Uint8Array): Message;
  serialize(schema: DescMessage, json: unknown): Uint8Array;
}

const CODECS: Record<string, Codec> = {
  json: {
    parse: (schema, bytes) => fromJson(schema, JSON.parse(decode(bytes) || "{}"), { ignoreUnknownFields: true }),
    serialize: (_schema, json) => encode(JSON.stringify(json)),
  },
  proto: {
    parse: (schema, bytes) => fromBinary(schema, bytes),
    serialize: (schema, json) => toBinary(schema, fromJson(schema, JSON.parse(JSON.stringify(json)) as JsonValue)),
  },
};

export function codecFor(mediaType: string, isStreaming: boolean): Codec {
  const prefix = isStreaming ? "application/connect+" : "application/";
  if (mediaType === `${prefix}json`) return CODECS.json;
  if (mediaType === `${prefix}proto`) return CODECS.proto;
  throw new Refusal("invalid_argument", `the content type must be ${prefix}json or ${prefix}proto`);
}

export function parseRequest(codec: Codec, schema: DescMessage, bytes: Uint8Array): Message {
  try {
    return codec.parse(schema, bytes);
  } catch (error) {
    throw new Refusal("invalid_argument", `malformed request: ${asRefusal(error).message}`);
  }
}
