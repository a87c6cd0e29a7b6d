import { stripVTControlCharacters as withoutColours } from "node:util";
import { failure, type Formats, JsonText, type Output, printed } from "./protocol.ts";

/** The last two come from kernel.py. */
const FORMAT_OF_MEDIA_TYPE = new Map([
  ["text/plain", "text"],
  ["text/html", "html"],
  ["text/markdown", "markdown"],
  ["text/latex", "latex"],
  ["image/svg+xml", "svg"],
  ["image/png", "png"],
  ["image/jpeg", "jpeg"],
  ["application/pdf", "pdf"],
  ["application/json", "json"],
  ["application/javascript", "javascript"],
  ["application/vnd.brood.table+json", "data"],
  ["application/vnd.brood.chart+json", "chart"],
]);

/** Translates a kernel's message. Most mean nothing to the SDKs. */
export function outputOfMessage(type: string, content: Record<string, unknown>): Output | undefined {
  switch (type) {
    case "stream":
      return printed(content.name === "stderr" ? "stderr" : "stdout", String(content.text));
    case "error":
    case "execute_reply": {
      if (content.ename === undefined) return;
      // All that Deno says of code that it cannot parse.
      if (type === "execute_reply" && content.evalue === "Execution failed") {
        return failure("SyntaxError", "The code cannot be parsed");
      }
      const traceback = withoutColours((content.traceback as string[] | undefined ?? []).join("\n"));
      return failure(String(content.ename), withoutColours(String(content.evalue)), traceback || undefined);
    }
    case "execute_result":
    case "display_data":
    case "update_display_data": {
      const byMediaType = content.data as Formats;
      // From kernel.py.
      for (const [mediaType, text] of Object.entries(content.json_texts ?? {})) {
        byMediaType[mediaType] = new JsonText(text);
      }
      return { ...formatsOf(byMediaType), type: "result", is_main_result: type === "execute_result" };
    }
  }
}

function formatsOf(byMediaType: Formats): Formats {
  const formats: Formats = {};
  const extra: Formats = {};
  for (const [mediaType, value] of Object.entries(byMediaType)) {
    const format = FORMAT_OF_MEDIA_TYPE.get(mediaType);
    if (format) formats[format] = value;
    else extra[mediaType] = value;
  }
  // E2B shows a string without its quotes.
  if (typeof formats.text === "string") formats.text = withoutColours(formats.text).replace(/^(["'])(.*)\1$/s, "$2");
  return Object.keys(extra).length > 0 ? { ...formats, extra } : formats;
}
