/** How the proxy differs for a request in AgentENV's form. */
import type { IncomingMessage } from "node:http";
import { isSameSecret } from "../../envd/signature.ts";
import { ENVD_PORT } from "../../envd/wire.ts";
import type { SandboxTokens } from "../sandboxes/routing.ts";
import { Refusal } from "./refusal.ts";

export const AGENTENV_ID_HEADER = "x-agentenv-sandbox-id";
export const AGENTENV_PORT_HEADER = "x-agentenv-target-port";

/** The path and query of a URL under `/proxy`, without that prefix. */
export function withoutProxyPrefix(url: string): string | undefined {
  const rest = /^\/proxy([/?].*)?$/s.exec(url);
  return rest ? `/${(rest[1] ?? "").replace(/^\//, "")}` : undefined;
}

/** AgentENV's status for each refusal where it has another than E2B. */
export function asAgentEnvRefusal(refusal: Refusal, isPaused: boolean): Refusal {
  const { status, message, details, kind } = refusal;
  if (kind === "not_found" && isPaused) return new Refusal(410, "The sandbox is paused", details);
  const statuses = { not_found: 404, traffic_token: 401, not_woken: 502, timed_out: 504 };
  return new Refusal(kind ? statuses[kind] : status, message, details);
}

/** envd answers `/health` to anyone, as E2B's does. AgentENV asks for the token there too. */
export function checkHealthToken(
  { headers }: IncomingMessage,
  path: string,
  port: number,
  tokens: SandboxTokens,
): void {
  if (port !== ENVD_PORT || tokens.accessToken === undefined || path.split("?")[0] !== "/health") return;
  const given = String(headers["x-access-token"] ?? "");
  if (!isSameSecret(given, tokens.accessToken)) throw new Refusal(401, "invalid access token");
}

/** The headers that the guest does not see. */
export function withheldHeaders(port: number, tokens: SandboxTokens, hasApiKey: boolean): Record<string, undefined> {
  const isForSecureEnvd = port === ENVD_PORT && tokens.accessToken !== undefined;
  const routing = [AGENTENV_ID_HEADER, AGENTENV_PORT_HEADER, "e2b-sandbox-id", "e2b-sandbox-port"];
  const names = [...routing, ...hasApiKey ? ["x-api-key"] : [], ...isForSecureEnvd ? [] : ["x-access-token"]];
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
