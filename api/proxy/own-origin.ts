/** A guest's answers that come from the API's own origin, where the console keeps its session. */
import type { IncomingMessage } from "node:http";
import { AGENTENV_ID_HEADER } from "./agentenv.ts";
import { endToEndHeaders, type HeaderList } from "./headers.ts";
import { SANDBOX_ID_HEADER } from "./route.ts";

/** What describes a file, or lets another site's page read it. Nothing here acts on the origin, as a cookie would. */
const PASSED =
  /^(content-(type|length|range|encoding|disposition)|accept-ranges|last-modified|cache-control|vary|retry-after|access-control-(allow-origin|expose-headers))$/;

/**
 * The headers of an answer to a signed URL that names no sandbox. It comes from the API's own origin, and the guest
 * chose all of it. So a page or a picture may be shown, but has no scripts, no forms and no origin.
 */
export function confinedHeaders({ headers }: IncomingMessage): HeaderList {
  const passed = Object.entries(headers).flatMap(([name, value]) => PASSED.test(name) ? [name, String(value)] : []);
  // Browsers run a PDF in a viewer of its own, which some refuse to start in a sandbox.
  const policy = headers["content-type"] === "application/pdf" ? [] : ["Content-Security-Policy", "sandbox"];
  return [...passed, ...policy, "X-Content-Type-Options", "nosniff"];
}

/** Else a browser could keep the guest's answer, and later show it as the API's page of that URL. */
export function variedHeaders(answer: IncomingMessage): HeaderList {
  return [...endToEndHeaders(answer), "Vary", `${SANDBOX_ID_HEADER}, ${AGENTENV_ID_HEADER}`];
}
