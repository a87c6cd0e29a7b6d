import type { IncomingMessage } from "node:http";
import { isSameSecret, isSignedWith } from "../../envd/signature.ts";
import { CONTROL_PORT, ENVD_PORT, TUNNEL_PORT } from "../../envd/wire.ts";
import type { SandboxTokens } from "../sandboxes/routing.ts";
import { Refusal, sandboxNotFound } from "./refusal.ts";
import { type Destination, signedQueryOf } from "./route.ts";

export const TRAFFIC_TOKEN_HEADER = "e2b-traffic-access-token";

export function checkPortIsPublic({ sandboxId, port }: Destination): void {
  if (port === CONTROL_PORT || port === TUNNEL_PORT) {
    throw new Refusal(403, `Port ${port} is reserved for the host`, { sandboxId, port });
  }
}

/** The SDKs never send this token to envd, which has its own. */
export function checkTrafficToken(request: IncomingMessage, to: Destination, tokens: SandboxTokens): void {
  if (to.port === ENVD_PORT || tokens.trafficAccessToken === undefined) return;
  const given = request.headers[TRAFFIC_TOKEN_HEADER];
  if (given !== undefined && isSameSecret(String(given), tokens.trafficAccessToken)) return;
  const fault = given === undefined ? "is missing" : "is invalid";
  throw new Refusal(
    403,
    `The sandbox is not public, and the header ${TRAFFIC_TOKEN_HEADER} ${fault}`,
    { ...to },
    "traffic_token",
  );
}

/** Refuses on behalf of a sleeping envd whatever it would refuse, so that a stranger cannot wake a sandbox. */
export function checkMayWake(request: IncomingMessage, to: Destination, tokens: SandboxTokens): void {
  checkTrafficToken(request, to, tokens);
  const { accessToken } = tokens;
  if (to.port !== ENVD_PORT || accessToken === undefined) return;
  const given = request.headers["x-access-token"];
  const query = signedQueryOf(request);
  if (given !== undefined) {
    if (isSameSecret(String(given), accessToken)) return;
  } else if (query && isSignedWith(accessToken, request.method!, query)) {
    if (Number(query.get("signature_expiration") ?? Infinity) >= Date.now() / 1000) return;
    throw new Refusal(401, "signature is already expired");
  }
  // `/health` needs no token, and says whether the sandbox is running.
  throw request.url === "/health" ? sandboxNotFound(to.sandboxId) : new Refusal(401, "invalid access token");
}
