import { Refusal } from "../errors.ts";
import { decode, encode } from "../sys/bytes.ts";
import { ByteReader, type ByteSource, discard } from "./byte-reader.ts";
import { readHead } from "./request.ts";

export interface Part {
  name?: string;
  /** As sent, with its directories. */
  filename?: string;
  /** Valid until the next part is asked for. */
  content: ByteSource;
}

/** Streams the parts of a `multipart/form-data` body. */
export async function* readParts(body: ByteSource, contentType: string): AsyncGenerator<Part> {
  const boundary = parameters(contentType).get("boundary");
  if (!boundary) throw new Refusal("invalid_argument", "the multipart content type names no boundary");
  const reader = new ByteReader(body);
  await discard(reader.until(encode(`--${boundary}`)));
  const delimiter = encode(`\r\n--${boundary}`);
  while (decode(await reader.peek(2)) !== "--") {
    // The head's first line is the rest of the boundary's.
    const { headers } = await readHead(reader);
    const disposition = parameters(headers.get("content-disposition") ?? "");
    const content = reader.until(delimiter);
    yield { name: disposition.get("name"), filename: disposition.get("filename"), content };
    await discard(content);
  }
}

/** A quoted value ends at the first quote that ends the parameter, since browsers leave backslashes unescaped. */
const PARAMETER = /;\s*([\w*-]+)=(?:"(.*?)"(?=\s*(?:;|$))|([^;\s]*))/gs;

function parameters(header: string): Map<string, string> {
  const found = header.matchAll(PARAMETER);
  return new Map(found.map(([, name, quoted, bare]) => [name.toLowerCase(), bare ?? unquote(quoted)]));
}

/** Undoes both styles of escaping: MIME's backslashes, and the three percent codes of HTML forms. */
function unquote(value: string): string {
  return value.replace(/\\([\\"])|%(?:22|0A|0D)/g, (code, escaped) => escaped ?? decodeURIComponent(code));
}
