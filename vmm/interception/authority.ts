/** The certificate authority that guests with header rules trust, and the certificates that it gives their sites. */
import { LRUCache } from "lru-cache";
import { createSecureContext, type SecureContext } from "node:tls";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 20 * 365;
const SITE_DAYS = 30;

/** As PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** Only when needed, since few sandboxes have rules and each thread would pay for it. */
async function loadX509(): Promise<typeof import("@peculiar/x509")> {
  await import("reflect-metadata");
  return await import("@peculiar/x509");
}

export async function newAuthority(): Promise<KeyPair> {
  const x509 = await loadX509();
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=Brood egress ${crypto.randomUUID()}`,
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return { cert: `${certificate.toString("pem")}\n`, key: await pemOf(keys.privateKey) };
}

/** One thread's certificates for sites, each made when first needed. */
export class SiteCertificates {
  readonly #bySite = new LRUCache<string, SecureContext>({
    max: 1000,
    ttl: DAY_MS,
    fetchMethod: async (site) => createSecureContext(await issue(await this.authority(), site)),
  });

  constructor(private readonly authority: () => Promise<KeyPair>) {}

  contextFor(site: string): Promise<SecureContext> {
    return this.#bySite.forceFetch(site);
  }
}

async function issue(authority: KeyPair, site: string): Promise<KeyPair> {
  const x509 = await loadX509();
  const issuer = new x509.X509Certificate(authority.cert);
  const signingKeyBytes = x509.PemConverter.decodeFirst(authority.key);
  const keys = await crypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: "O=Brood egress",
    issuer: issuer.subjectName,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey("pkcs8", signingKeyBytes, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    ...validFor(SITE_DAYS),
    extensions: [
      new x509.SubjectAlternativeNameExtension([{ type: "dns", value: site }]),
      new x509.BasicConstraintsExtension(false),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      // Python 3.13 insists on it.
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return { cert: certificate.toString("pem"), key: await pemOf(keys.privateKey) };
}

function validFor(days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + days * DAY_MS) };
}

async function pemOf(key: CryptoKey): Promise<string> {
  return (await loadX509()).PemConverter.encode(await crypto.subtle.exportKey("pkcs8", key), "PRIVATE KEY");
}
