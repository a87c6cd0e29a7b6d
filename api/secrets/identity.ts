import { calculateJwkThumbprint, exportJWK, generateKeyPair, type JWK, SignJWT } from "jose";
import type { Credential, RuleOwner } from "../../vmm/index.ts";

export const TOKEN_ALGORITHM = "ES256";
const LIFETIME_SECONDS = 15 * 60;
/** So that a site never gets a token that is about to expire. */
const REUSED_MS = 10 * 60_000;

export async function newSigningKey(): Promise<JWK> {
  const key = await exportJWK((await generateKeyPair(TOKEN_ALGORITHM, { extractable: true })).privateKey);
  return { ...key, kid: await calculateJwkThumbprint(key), alg: TOKEN_ALGORITHM, use: "sig" };
}

/** Signs the tokens with which a sandbox proves to a site which sandbox it is. They are SPIFFE's JWT-SVIDs. */
export class WorkloadIdentity {
  constructor(readonly issuer: string, private readonly signingKey: () => Promise<JWK>) {}

  async publicKey(): Promise<JWK> {
    const { d: _private, ...key } = await this.signingKey();
    return key;
  }

  async tokenFor(owner: RuleOwner & { executionId: string }, name: string): Promise<Credential | undefined> {
    const { teamId, sandboxId, templateId, executionId, audiences = {} } = owner;
    if (!Object.hasOwn(audiences, name)) return undefined;
    const key = await this.signingKey();
    const claims = { project_id: teamId, sandbox_id: sandboxId, execution_id: executionId, template_id: templateId };
    const value = await new SignJWT(claims)
      .setProtectedHeader({ alg: TOKEN_ALGORITHM, kid: key.kid, typ: "JWT" })
      .setIssuer(this.issuer).setAudience([audiences[name]])
      .setSubject(`spiffe://${new URL(this.issuer).hostname}/${teamId}/${sandboxId}/${executionId}`)
      .setIssuedAt().setNotBefore("0s").setExpirationTime(`${LIFETIME_SECONDS}s`).sign(key);
    return { name: `identity.tokens.${name}`, value, validForMs: REUSED_MS };
  }
}
